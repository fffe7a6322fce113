import { escapeControls } from "../../util/escape.ts";
import { shellWord } from "../../util/quoting.ts";
import type { AgentLink } from "./agent-link.ts";

/** The command that opens this session again, with the same folder and model. */
export function resumeCommand(link: AgentLink): string | undefined {
  const id = link.resumableId();
  if (!id) return undefined;
  const { cwd, model, baseUrl } = link.options;
  const flags = Object.entries({ "--resume": id, "-C": cwd, "-m": model, "--base-url": baseUrl });
  return escapeControls(
    ["zencode", ...flags.flatMap(([flag, value]) => (value ? [flag, shellWord(value)] : []))].join(" "),
  );
}
