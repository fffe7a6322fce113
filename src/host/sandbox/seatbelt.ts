import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { shellQuoted } from "../../util/escape.ts";
import { makePrivateFolder } from "../files.ts";
import type { Access } from "./access.ts";
import { Caches } from "./caches.ts";
import type { Backend, Confinement, Launch, SandboxOptions, Unavailable } from "./sandbox.ts";

// The library's own entry point keeps one policy and one proxy for the whole process, so its stateless part is used.

const DEVICES = ["/dev/stdout", "/dev/stderr", "/dev/null", "/dev/fd", "/dev/dtracehelper"];

export async function openSeatbelt(options: SandboxOptions): Promise<Backend | Unavailable> {
  const complaint = await options.guard.probe([
    "/usr/bin/sandbox-exec",
    "-p",
    "(version 1)(allow default)",
    "/usr/bin/true",
  ]);
  if (complaint) {
    const reason = `sandbox-exec does not work here (${complaint}).`;
    return { available: false, reason, fix: "It comes with macOS, and cannot run inside another sandbox." };
  }
  const caches = new Caches(options.paths);
  return {
    available: true,
    sharedLoopback: true,
    async wrap(launch, access, confinement) {
      makePrivateFolder(caches.spare);
      const env = { ...launch.env, ...caches.redirects(new Map()) };
      const widened = { ...access, writable: [...access.writable, caches.spare] };
      return underSeatbelt({ ...launch, env }, widened, confinement, options.tempDir);
    },
    close() {},
  };
}

function underSeatbelt(launch: Launch, access: Access, { network }: Confinement, tempDir: string): Launch {
  const words = ["/usr/bin/env", `TMPDIR=${tempDir}`, ...launch.argv];
  const opened = [...access.writable, ...access.visible];
  const command = wrapCommandWithSandboxMacOS({
    command: `exec ${words.map(shellQuoted).join(" ")}`,
    commandId: "zencode",
    needsNetworkRestriction: !network,
    allowLocalBinding: true,
    allowUnixSockets: [tempDir],
    readConfig: { denyOnly: [], literalDenyOnly: access.hidden, literalAllowWithinDeny: opened },
    writeConfig: {
      allowOnly: DEVICES,
      literalAllowOnly: access.writable,
      denyWithinAllow: [],
      // A denial beats any permission, and ZenCode's data folder has the temp folder in it.
      literalDenyWithinAllow: [...access.readOnly, ...access.secretFiles].filter(
        (path) => !access.writable.some((folder) => folder.startsWith(`${path}/`)),
      ),
    },
    allowGitConfig: true,
    binShell: "/bin/sh",
  });
  return { ...launch, argv: ["/bin/sh", "-c", command] };
}
