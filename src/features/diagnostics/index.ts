import { textPart } from "../../kernel/message.ts";
import type { Wrapper } from "../../kernel/seam.ts";
import type { Action, Output, Planned } from "../../kernel/tool.ts";
import { maskAll } from "../../permissions/mask.ts";
import type { Runtime } from "../../wrappers/runtime.ts";
import type { AfterEdit, Diagnostics, DiagnosticsNeeds } from "./diagnostics.ts";

export type LazyDiagnostics = () => Promise<Diagnostics>;

/** Undefined in a folder that is not trusted. The code is loaded when a file is first touched. */
export function openDiagnostics(
  needs: DiagnosticsNeeds & Pick<Runtime, "trusted" | "keys">,
): LazyDiagnostics | undefined {
  if (!needs.trusted) return undefined;
  const emit: Runtime["emit"] = (progress) => needs.emit(maskAll(progress, needs.keys.values()));
  let opened: Promise<Diagnostics> | undefined;
  return () => {
    opened ??= import("./diagnostics.ts").then(({ Diagnostics }) => new Diagnostics({ ...needs, emit }));
    return opened;
  };
}

/** Adds the errors that a write caused to its result. It comes before `permit`, so a server starts during a question. */
export function diagnose({ diagnostics, policy, mode }: Runtime): Wrapper<Planned, Output> {
  if (!diagnostics) return (next) => next;
  return (next) =>
    async ({ call, action }, signal) => {
      // An error message can quote its file.
      const files = action.effects.filter(
        ({ type, target }) => (type === "read" || type === "write") && policy.mayRead(target),
      );
      if (files.length === 0 || mode() === "plan") return next({ call, action }, signal);
      const servers = await diagnostics();
      for (const { target } of files) servers.warm(target);

      let checks: AfterEdit[] = [];
      const run: Action["run"] = (live) => {
        checks = files.flatMap(({ type, target }) => (type === "write" && servers.beforeEdit(target)) || []);
        return action.run(live);
      };
      const output = await next({ call, action: { ...action, run } }, signal);
      if ((output.status ?? "ok") !== "ok") return output;
      let { content } = output;
      for (const check of checks) {
        const errors = await check(signal);
        if (errors) content = typeof content === "string" ? `${content}\n\n${errors}` : [...content, textPart(errors)];
      }
      return { ...output, content };
    };
}
