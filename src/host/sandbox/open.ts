import { utimesSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../files.ts";
import { entriesOf, statsOf } from "../look.ts";
import type { Env } from "../paths.ts";
import { accessFor } from "./access.ts";
import type { Enforcer, Sandbox, SandboxNeeds, Unavailable } from "./sandbox.ts";
import { Survey } from "./survey.ts";
import { prepareSweep } from "./sweep.ts";

const TEMP_LIFE_MS = 7 * 24 * 3600 * 1000;
/** Cloud credentials, and the addresses of host sockets, which would only send programs to a dead end. */
const WITHHELD =
  /^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|(GH|GITHUB|GITLAB|HF|VAULT)_TOKEN|\w+_(API_KEY|API_TOKEN|ACCESS_TOKEN|AUTH_TOKEN|CLIENT_SECRET)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|TMUX)$/;

/** With no network a retry only puts off the failure, in npm's case by over a minute. */
const NO_RETRIES: Env = { npm_config_fetch_retries: "0", PIP_RETRIES: "0", UV_HTTP_RETRIES: "0", CARGO_NET_RETRY: "0" };

/** Tries this system's sandbox. */
export async function openSandbox(needs: SandboxNeeds): Promise<Sandbox> {
  const enforcer = await openEnforcer(needs);
  if (!enforcer.available) {
    const refusal = `There is no sandbox: ${enforcer.reason} ${enforcer.fix}`;
    return { status: enforcer, confine: () => Promise.reject(new Error(refusal)), close: async () => {} };
  }
  const surveys = new Map<string, Survey>();
  const pruned = removeOldTempFolders(needs.sessionDir);
  const quarantine = join(needs.sessionDir, "taken-back");

  return {
    status: { available: true, sharedLoopback: enforcer.sharedLoopback },
    async confine(launch, confinement) {
      const workspace = launch.cwd;
      [needs.tempDir, needs.outputDir].forEach(makePrivateFolder);
      utimesSync(needs.tempDir, new Date(), new Date());
      const survey = surveys.get(workspace) ?? new Survey(workspace);
      surveys.set(workspace, survey);
      await survey.walk();
      const found = survey.look();
      const access = accessFor(needs, workspace, found, confinement);
      const env = { ...withoutCredentials(launch.env), ...(!confinement.network && NO_RETRIES) };
      const confined = await enforcer.enforce({ ...launch, env }, access, confinement);
      const sweepNeeds = { workspace, access, look: () => survey.look(), quarantine };
      let sweep = prepareSweep({ ...sweepNeeds, found });
      return {
        ...confined,
        sweep: () => sweep(),
        accept() {
          sweep = prepareSweep({ ...sweepNeeds, found: survey.look() });
        },
      };
    },
    async close() {
      await pruned;
      enforcer.close();
    },
  };
}

async function openEnforcer(needs: SandboxNeeds): Promise<Enforcer | Unavailable> {
  if (process.platform === "linux") return (await import("./bubblewrap.ts")).openBubblewrap(needs);
  if (process.platform === "darwin") return (await import("./seatbelt.ts")).openSeatbelt(needs);
  return { available: false, reason: `ZenCode has none for ${process.platform}.`, fix: "Use Linux, macOS or WSL 2." };
}

function withoutCredentials(env: Env): Env {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !WITHHELD.test(name)));
}

/** A temp folder outlasts the process, for a session that is resumed, so a later session has to clear it away. */
async function removeOldTempFolders(sessionDir: string): Promise<void> {
  const sessions = dirname(sessionDir);
  const old = entriesOf(sessions)
    .map(({ name }) => join(sessions, name, "tmp"))
    .filter(
      (path) => dirname(path) !== sessionDir && Date.now() - (statsOf(path)?.mtimeMs ?? Date.now()) > TEMP_LIFE_MS,
    );
  await Promise.allSettled(old.map((path) => rm(path, { recursive: true, force: true })));
}
