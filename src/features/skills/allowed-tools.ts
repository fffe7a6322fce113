// The `allowed-tools` of a skill or command are allow rules for the turn that the user starts with it. Most files list
// only what needs no question here, so the yes that they need is asked for only after a turn that had one.

import type { FeatureHost, FeatureParts } from "../../kernel/feature.ts";
import { checkRules } from "../../permissions/rule-set.ts";
import { entriesIn } from "../../settings/front-matter.ts";
import { answerOn, setAnswerOn } from "../../settings/offers.ts";
import type { Definition } from "../../settings/prompt-files.ts";

const ANSWERS = [
  { label: "Yes", detail: "in this folder, until they change", value: true },
  { label: "No", detail: "ask for each call", value: false },
];

/** `use` is told of each definition that the user runs. */
type AllowedTools = FeatureParts & { use(definition: Definition): Promise<void> };

export function allowedTools({ paths, policy, main, interactive }: FeatureHost): AllowedTools {
  let added: string[] = [];
  let unanswered: { question: string; before: number } | undefined;
  const questionsSoFar = (): number => main.session.records().filter(({ type }) => type === "approval").length;
  return {
    async use({ name, fields }) {
      // Tools such as TodoWrite have no rule here, since they never need one.
      const { allow } = checkRules({ allow: entriesIn(fields["allowed-tools"] ?? "") }, [], () => {});
      const rules = allow.map(({ text }) => text);
      if (rules.length === 0) return;
      const question = `Allow ${rules.join(", ")} whenever you run /${name}?`;
      const accepted = answerOn(paths, question);
      if (accepted === undefined) unanswered = { question, before: questionsSoFar() };
      if (!accepted) return;
      added = rules.filter((rule) => !policy.allowRules().some(({ text }) => text === rule));
      await policy.allow(added);
    },
    async turnEnd({ denied }) {
      if (unanswered && !interactive) {
        if (denied.length > 0)
          main.warn("This command's allowed-tools were not used: they need a yes in the terminal.");
        unanswered = undefined;
      }
      for (const rule of added.splice(0)) await policy.revoke(rule);
    },
    async offer(_result, ui, signal) {
      if (!unanswered) return;
      const { question, before } = unanswered;
      unanswered = undefined;
      const accepted = questionsSoFar() > before ? await ui.confirm(question, ANSWERS, signal) : undefined;
      if (accepted !== undefined) setAnswerOn(paths, question, accepted);
    },
  };
}
