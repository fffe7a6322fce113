"""A Harbor environment that needs no Docker: a container of bubblewrap, which sees this machine's programs."""

import asyncio
import itertools
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult


class Bubblewrap(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    def _validate_definition(self):
        assert (self.environment_dir / "Dockerfile").is_file()

    async def start(self, force_build):
        self.root = Path(tempfile.mkdtemp())
        self.serials = itertools.count()
        for folder in ("exec", "tmp", "home/agent", "logs/agent", "logs/verifier", "logs/artifacts"):
            self.inside(folder).mkdir(parents=True)
        # Of a Dockerfile, only the lines that place the task's files are followed.
        for line in (self.environment_dir / "Dockerfile").read_text().splitlines():
            match line.split():
                case ["WORKDIR", folder]:
                    self.workdir = folder
                    self.inside(folder).mkdir(exist_ok=True)
                case ["COPY", source, target]:
                    await self.upload_dir(self.environment_dir / source, target)
        shown = ["/usr", "/bin", "/lib", "/lib64", "/etc", *os.environ["CONTAINER_SHOWS"].split(":")]
        # One shell starts every command, so that their processes last as long as the container, and no longer.
        self.shell = await asyncio.create_subprocess_exec(
            *("bwrap", "--unshare-pid", "--die-with-parent", "--bind", self.root, "/"),
            *("--dev", "/dev", "--proc", "/proc"),
            *(word for path in shown for word in ("--ro-bind-try", path, path)),
            "sh",
            stdin=asyncio.subprocess.PIPE,
            env={"PATH": "/usr/bin:/bin", "HOME": "/home/agent"},
        )

    async def stop(self, delete):
        self.shell.stdin.close()
        await self.shell.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        stem = f"/exec/{next(self.serials)}"
        variables = [f"{name}={value}" for name, value in (self._merge_env(env) or {}).items()]
        line = shlex.join(["env", "-C", cwd or self.workdir, *variables, "bash", "-c", command])
        # Through a pipe, which like Docker's stays open while any process holds it.
        piped = f"{{ {line}; echo $? >{stem}.status; }} </dev/null 2>&1 | cat >{stem}.out"
        self.shell.stdin.write(f"{{ {piped}; touch {stem}.done; }} &\n".encode())
        while not self.inside(f"{stem}.done").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        output, status = (self.inside(stem + ending).read_text() for ending in (".out", ".status"))
        return ExecResult(stdout=output, return_code=int(status))

    def inside(self, path):
        return self.root / str(path).lstrip("/")

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self.inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.inside(source_dir), target_dir, dirs_exist_ok=True)
