import type { AgentOptions } from "../agent/api.ts";
import { locate } from "../host/paths.ts";
import { loadSettings } from "../settings/load.ts";
import { grantTrust, revokeTrust, type Trust } from "../settings/trust.ts";

export interface FolderTrust {
  workspace: string;
  state: Trust;
  /** Each setting that takes effect only with trust, as a line to show. */
  guarded: readonly string[];
  /** Trusts exactly the settings in `guarded`, even if the files have changed since they were read. */
  grant(): void;
  revoke(): void;
}

export async function folderTrust(options: Pick<AgentOptions, "cwd" | "env">): Promise<FolderTrust> {
  const paths = locate(options.cwd, options.env);
  const { trust, guarded } = await loadSettings(paths, {}, false);
  return {
    workspace: paths.workspace,
    state: trust,
    guarded: Object.entries(guarded).map(([key, value]) => `${key}: ${JSON.stringify(value)}`),
    grant: () => grantTrust(paths, guarded),
    revoke: () => revokeTrust(paths),
  };
}
