import type { Feature, FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import type { Diagnostics } from "./diagnostics.ts";

export default {
  // A language server runs the project's code.
  open: (host) => (host.trusted ? openDiagnostics(host) : {}),
  settings: () => import("./settings.ts"),
  doctor: { "Language servers": async (project) => (await import("./languages.ts")).checkLanguageServers(project) },
} satisfies Feature;

/** The code is loaded when a file is first touched. */
function openDiagnostics(host: FeatureHost): FeatureParts {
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
        opened ??= import("./diagnostics.ts").then(({ Diagnostics }) => new Diagnostics(host));
        return (await opened).run(files, proceed, signal);
      },
  };
}
