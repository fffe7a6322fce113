import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { textPart } from "../../kernel/message.ts";
import type { Diagnostics } from "./diagnostics.ts";

export default {
  // A language server runs the project's code.
  open: (host) => (host.trusted ? diagnose(host) : {}),
  settings: () => import("./settings.ts"),
  doctor: { "Language servers": async (project) => (await import("./doctor.ts")).checkLanguageServers(project) },
} satisfies Feature;

/** Adds the errors that a write caused to its result. The code is loaded when a file is first touched. */
function diagnose(host: FeatureHost): FeatureParts {
  const { session, emit } = host.main;
  let opened: Promise<Diagnostics> | undefined;
  return {
    run:
      () =>
      async ({ action, internal }, proceed, signal) => {
        // An error message can quote its file.
        const files = action.effects.filter(
          ({ type, target }) => (type === "read" || type === "write") && host.policy.mayRead(target),
        );
        if (internal || files.length === 0 || host.mode() === "plan") return proceed();
        opened ??= import("./diagnostics.ts").then(({ Diagnostics }) => new Diagnostics({ ...host, session, emit }));
        const servers = await opened;
        for (const { target } of files) servers.warm(target);

        const checks = files.flatMap(({ type, target }) => (type === "write" && servers.beforeEdit(target)) || []);
        const output = await proceed();
        if ((output.status ?? "ok") !== "ok") return output;
        let { content } = output;
        for (const check of checks) {
          const errors = await check(signal);
          if (errors)
            content = typeof content === "string" ? `${content}\n\n${errors}` : [...content, textPart(errors)];
        }
        return { ...output, content };
      },
  };
}
