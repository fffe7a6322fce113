import { readFileSync, statSync } from "node:fs";
import { realPath, withHome } from "../host/paths.ts";
import { MASK, masking } from "../host/text-stream.ts";
import { parseArguments } from "../kernel/arguments.ts";
import { type Call, type JsonObject, type Result, resultOf } from "../kernel/message.ts";
import type { Wrapper } from "../kernel/seam.ts";
import type { Output, Planned } from "../kernel/tool.ts";
import { maskAll, unmaskAll } from "../permissions/mask.ts";
import { messageOf } from "../util/errors.ts";
import type { Runtime } from "./runtime.ts";

const REWRITERS = ["write_file", "edit_file"];
const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** Keeps provider keys out of a call's result, and keeps their mask from replacing them in a file. */
export function maskKeys(runtime: Runtime): Wrapper<Call, Result> {
  return (next) => async (call, signal) => {
    const keys = runtime.keys.values();
    try {
      return maskAll(await next(withKeysBack(runtime, call), signal), keys);
    } catch (error) {
      if (signal.aborted) throw error;
      return resultOf(call, "error", maskAll(messageOf(error), keys), "failed");
    }
  };
}

/** Keeps them out of what is shown while a call runs. */
export function maskAction({ keys }: Runtime): Wrapper<Planned, Output> {
  return (next) =>
    async ({ call, action }, signal) => {
      const hidden = keys.values();
      if (hidden.length === 0) return next({ call, action }, signal);
      if (action.effects.some(({ type, target }) => type === "exec" && target.includes(MASK) && target.includes(">"))) {
        const content = `Not run: ${MASK} only stands for a key, and writing it could destroy the real one. Use edit_file.`;
        return { status: "error", content };
      }
      const run: typeof action.run = async (live) => {
        const shown = masking(hidden, live.progress);
        return action.run({ ...live, progress: shown.write }).finally(shown.flush);
      };
      const { title, preview } = maskAll({ title: action.title, preview: action.preview }, hidden);
      return next({ call, action: { ...action, title, preview, run } }, signal);
    };
}

/** The model read the mask, so that is what it writes back. A key only ever returns to a file that holds it. */
function withKeysBack({ tools, paths, keys }: Runtime, call: Call): Call {
  if (!REWRITERS.includes(call.name) || !call.input.includes(MASK)) return call;
  const tool = tools().find(({ name }) => name === call.name);
  let input: JsonObject;
  let file: string;
  try {
    const given = parseArguments(call.input, tool?.parameters ?? {});
    input = tool?.repair?.(given) ?? given;
    const path = realPath(paths.workspace, withHome(paths.home, String(input.path)));
    const stats = statSync(path);
    file = stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(path, "utf8") : "";
  } catch {
    return call; // planning says what is wrong with the call, and a new file has no key to lose
  }
  // Read as UTF-8, a UTF-16 file has a NUL beside each letter.
  const restored = unmaskAll({ ...input, path: undefined }, keys.values(), file.replaceAll("\0", ""));
  return { ...call, input: JSON.stringify({ ...restored, path: input.path }) };
}
