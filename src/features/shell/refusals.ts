// Tells from a command's output what the sandbox refused it.

import { statsOf } from "../../host/files.ts";
import type { Confinement } from "../../host/sandbox/sandbox.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import type { Grants } from "./grants.ts";

/** These count whatever the exit status, which a pipe into `tail` hides. */
const REFUSED_WRITE =
  /^.*([:\]] read-only file system|(: |EBUSY: )(device or )?resource busy|error: could not (write|lock) config|^bwrap: ).*/im;
const NO_ROUTE =
  /^.*(getaddrinfo (EAI_AGAIN|ENOTFOUND)|connect ENETUNREACH|[:\]] Network is unreachable|Could not resolve host|failure in name resolution).*/m;
const PORT_TAKEN = /listen EADDRINUSE|[:\]] address already in use|port \d+ is (already )?in use/i;
const SSH_FAILED = /^ssh: (Could not resolve|connect to host)|Permission denied \(publickey/m;
const DENIED = /permission denied|EACCES|not permitted/i;
const LACKING = /error|required|missing|must be|not (set|found|defined)/i;
/** These count only after a failure. */
const NO_NETWORK =
  /ENOTFOUND|EAI_AGAIN|ENETUNREACH|UnknownHostException|name or service not known|nodename nor servname|dial (tcp|udp).*(lookup|unreachable)|fetch failed/i;
const NO_ACCESS =
  /EROFS|EACCES|EPERM|permission denied|operation not permitted|docker\.sock|\.s\.PGSQL|mysqld?\.sock|could not read Username|gpg failed to sign|no new privileges/i;
const NOT_THERE = /no such file|ENOENT|not exist|cannot find/i;
const QUOTED_LENGTH = 160;
/** Complaints come last. */
const READ_LENGTH = 30_000;

interface Context {
  host: FeatureHost;
  grants: Grants;
  /** Resolves to whether these lines complain of a secret that the command did not have. */
  reportSecrets(sandbox: Confinement, complaints: string): Promise<boolean>;
}

type Run = { command: string; sandbox: Confinement | undefined; output: string; failed: boolean };

export async function notesOn(context: Context, { command, sandbox, output: whole, failed }: Run): Promise<string[]> {
  const output = whole.slice(-READ_LENGTH);
  const advice = sandbox ? await diagnose(context, sandbox, output, failed) : [];
  const news = await context.grants.takeNews();
  const temp = NOT_THERE.test(output) && (await tempNote(context.host, command, sandbox));
  return [...news, ...advice, ...(temp ? [temp] : [])];
}

/** Reports what the sandbox surely refused, and returns advice on what it may have. */
async function diagnose(
  { host, grants, reportSecrets }: Context,
  sandbox: Confinement,
  output: string,
  failed: boolean,
): Promise<string[]> {
  const quote = (line: string): string => JSON.stringify(line.trim().slice(0, QUOTED_LENGTH).toWellFormed());
  const write = REFUSED_WRITE.exec(output)?.[0];
  const route = sandbox.network ? undefined : NO_ROUTE.exec(output)?.[0];
  if (write) grants.report(`The sandbox refused a write: ${quote(write)}`);
  if (route) grants.report(`The sandbox refused a connection that did not use its proxy: ${quote(route)}`);
  if (sandbox.readOnlyWorkspace) {
    return write || (failed && DENIED.test(output))
      ? ["In plan mode commands can write only to /tmp, and cannot read secrets."]
      : [];
  }

  // A command with no gate, such as cat or grep, only quotes the project's error messages.
  const complaints = output
    .split("\n")
    .filter((line) => DENIED.test(line) || (sandbox.gate && (failed || LACKING.test(line))));
  const missed = complaints.length > 0 && (await reportSecrets(sandbox, complaints.join("\n")));
  const status = await host.shell.sandbox();
  const isCutOff = status.available && status.limit !== undefined && /refused|couldn't connect/i.test(output);
  // The network alone would not do, so to ask for it would only lead to a second question.
  if (SSH_FAILED.test(output))
    return ['SSH needs the user\'s keys. Run it again with access: "full", which asks the user.'];
  const advice = [
    PORT_TAKEN.test(output) && "A job, or a program on the user's machine, has that port. Use another.",
    (route || (failed && !sandbox.network && (isCutOff || NO_NETWORK.test(output)))) &&
      'Only HTTP(S)_PROXY leads out of the sandbox, and Node 22 needs NODE_USE_ENV_PROXY=1 for it. If the command needs more, run it again with access: "network", which asks the user.',
    (write || (failed && !missed && NO_ACCESS.test(output))) &&
      'The sandbox lets commands write only to the workspace and /tmp, protects git hooks and settings, and hides logins and Unix sockets. If that is the cause, run it again with access: "full", which asks the user.',
  ];
  return advice.flatMap((text) => text || []);
}

/** For a path that the command looked for in one of the two temp folders, and that is in the other. */
async function tempNote(
  host: FeatureHost,
  command: string,
  sandbox: Confinement | undefined,
): Promise<string | undefined> {
  const named = command.match(/(?<![\w.])\/tmp\/[\w./-]+/g) ?? [];
  if (named.length === 0 || host.mode() === "yolo") return undefined;
  const status = await host.shell.sandbox();
  if (!status.available) return undefined;
  for (const path of named) {
    const own = status.locate(path);
    if (sandbox && statsOf(path) && !statsOf(own))
      return `${path} is in the user's /tmp, not the sandbox's. read_file can read it.`;
    if (!sandbox && statsOf(own) && !statsOf(path)) return `Outside the sandbox, its ${path} is ${own}.`;
  }
}
