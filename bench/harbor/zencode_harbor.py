"""ZenCode as a Harbor agent. docs/eval.md has the command."""

import asyncio
import shlex
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal, override

from harbor.agents.agent_auth_resolution import ModelConnectionSpec, ResolvedModelConnection
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory
from pydantic import Field

BUILT = Path(__file__).resolve().parents[2] / "release" / "zencode"
PROGRAM = "/installed-agent/zencode"
INSTRUCTION = "/installed-agent/instruction.md"
# Exits 0, 3 and 4. The work is there to be judged, whatever ZenCode's own check or limits said.
FINISHED = r'^\{"type":"result","status":"(done|unverified|limit)"'


class Options(InstalledAgentOptions):
    binary: Path = Field(default=BUILT, description="A Linux build for the containers' processor.")
    flags: str = Field(default="", description="More flags for zencode, such as '--max-steps 80'.")
    reasoning_effort: Annotated[Literal["off", "minimal", "low", "medium", "high", "max"] | None, Cli("--thinking")] = (
        None
    )


class ZenCode(BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True)
    MODEL_CONNECTION = ModelConnectionSpec()
    options_model = Options
    options: Options

    @staticmethod
    @override
    def name() -> str:
        return "zencode"

    @override
    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    @classmethod
    @override
    def resolve_model_connection_config(
        cls, model_name: str | None, *args: Any, **kwargs: Any
    ) -> ResolvedModelConnection:
        return super().resolve_model_connection_config(renamed(model_name, "google/", "gemini/"), *args, **kwargs)

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        binary = self.options.binary
        if not binary.is_file():
            raise RuntimeError(f"{binary} does not exist. Run npm run build:binary, or give --ak binary=FILE.")
        await environment.upload_file(binary, PROGRAM)
        unfit = "This container cannot run the binary. It needs Linux with glibc, on the processor it was built for."
        await self.exec_as_root(
            environment, f"chmod 755 {PROGRAM} && {PROGRAM} --version || {{ echo {shlex.quote(unfit)} >&2; exit 1; }}"
        )

    @with_prompt_template
    @override
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / "instruction.md"
            source.write_text(instruction, encoding="utf-8")
            await self._upload_agent_owned_file(environment, source, INSTRUCTION)
        result, errors, pid, trajectory = (
            shlex.quote(str(self.environment_logs_dir / name))
            for name in ("result.json", "stderr.txt", "pid", "trajectory.json")
        )
        # ZenCode stays, and with it the servers that the task's tests will call. Its result is one line.
        command = f"{{ setsid {self._command()} <{INSTRUCTION} 2>{errors} & echo $! >{pid}; }} | head -n 1 >{result}"
        try:
            await self.exec_as_agent(environment, command, env=self._keys())
        except asyncio.CancelledError:
            # Out of time. Harbor only stops waiting, and ZenCode would go on spending, and editing under the tests.
            await environment.exec(
                f"kill $(cat {pid}) && for _ in $(seq 10); do [ -s {result} ] && break; sleep 1; done"
            )
            raise
        finally:
            await environment.exec(f"{PROGRAM} export --format atif >{trajectory} || rm -f {trajectory}")
        # It has not exited, so the result stands for the exit status. Harbor reads the errors to decide on a retry.
        await self.exec_as_agent(
            environment, f"grep -Eq {shlex.quote(FINISHED)} {result} || {{ cat {errors}; exit 1; }}"
        )

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        path = self.logs_dir / "trajectory.json"
        if path.exists() and (totals := Trajectory.model_validate_json(path.read_bytes()).final_metrics):
            context.n_input_tokens = totals.total_prompt_tokens
            context.n_cache_tokens = totals.total_cached_tokens
            context.n_output_tokens = totals.total_completion_tokens
            context.cost_usd = totals.total_cost_usd

    def _command(self) -> str:
        # The container is the sandbox, and nobody is there to ask.
        words = [PROGRAM, "-p", "--keep-alive", "--mode", "yolo", "--output-format", "json"]
        if model := self._model():
            words += ["--model", model]
        if url := self.model_connection.user_supplied_base_url:
            words += ["--base-url", url]
        return f"{shlex.join(words + shlex.split(self.options.flags))} {self.build_cli_flags()}"

    def _keys(self) -> dict[str, str]:
        """Only the chosen provider's key: under Harbor's name for it, and as PROVIDER_API_KEY, which ZenCode reads."""
        connection = self.model_connection
        variable = f"{(self._model() or '').partition('/')[0]}_API_KEY".upper().replace("-", "_")
        key = connection.api_key or self._get_env(variable)
        return {**connection.env, **({variable: key} if key and variable.isidentifier() else {})}

    def _model(self) -> str | None:
        return renamed(self.model_name, "gemini/", "google/")


def renamed(model: str | None, old: str, new: str) -> str | None:
    """Harbor and ZenCode differ in what they call Google, and either name works."""
    return new + model.removeprefix(old) if model and model.startswith(old) else model
