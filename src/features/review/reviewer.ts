import type { AgentEvent } from "../../kernel/event.ts";
import type { Ui } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { userMessage } from "../../kernel/message.ts";
import { Session } from "../../kernel/session/session.ts";
import { endingOf } from "../../kernel/turn.ts";
import { escapeControls } from "../../util/escape.ts";
import { plural } from "../../util/words.ts";
import { changesSince } from "./changes.ts";

const TOOLS = ["read_file", "list_files", "search"];
const PLACE = /[^\s`*(]+:\d+/;
const NO_FINDINGS = /^\W*No findings\b/im;

const FORM = `Start each finding on a new line with its place, as in "src/app.ts:42: what goes wrong, and when". The line is one of the file as it is now. Put the most serious first. If there is nothing to report, answer "No findings."`;
const ROLE = `You are reviewing a change, and can only read. Report what its author would want to fix: wrong behaviour, lost data, security holes, callers that it breaks, and breaches of the project's instructions. Read the code around a suspicion before you report it. Leave out style, praise, and faults that were there before.
${FORM}`;

/** The reviewer has a context of its own, so that it does not share the assumptions of whoever wrote the change. */
export async function review(host: FeatureHost, ref: string, ui: Ui, signal: AbortSignal): Promise<void> {
  const changes = await changesSince(host, ref, signal);
  const subject = ref ? `the changes since ${ref}` : "the uncommitted changes";
  if (changes.length === 0) {
    return ui.say(
      ref
        ? `Nothing has changed since ${ref}.`
        : "There are no uncommitted changes. To review a branch, name its base, such as main.",
    );
  }
  host.main.emit({
    type: "notice",
    level: "info",
    text: `Reviewing ${subject}, in ${plural(changes.length, "file")}.`,
  });
  const findings = await ask(host, `Review ${subject}.\n\n${changes.join("\n")}`, signal);
  const lines = escapeControls(findings).split("\n");
  ui.print((paint) => lines.map((line) => line.replace(PLACE, (place) => paint("cyan", place))));
  host.main.tell(`The user had ${subject} reviewed. Act on this only when asked. The reviewer said:\n\n${findings}`);
}

async function ask(host: FeatureHost, request: string, signal: AbortSignal): Promise<string> {
  const { main, paths, keys, budget } = host;
  const callId = `review_${main.session.records().length}`;
  const emit = (event: AgentEvent): void => {
    main.emit({ ...event, agent: callId });
    if (event.type === "call_start") main.emit({ type: "activity", text: event.title });
  };
  const session = new Session(paths, "subagents", { onEntry: emit, onNotice: main.warn, secrets: keys.values });
  const reviewer = host.openLoop({
    session,
    emit,
    model: main.model,
    offers: ({ name, custom }) => TOOLS.includes(name) && !custom,
    sections: [ROLE],
  });
  async function answer(text: string): Promise<string> {
    const { error } = endingOf(await reviewer.answer(userMessage("person", text), signal), "");
    if (error) throw new Error(error);
    return session.answer().trim();
  }

  budget.startTurn();
  try {
    session.append({ type: "turn_start", title: "review" });
    const findings = await answer(request);
    return PLACE.test(findings) || NO_FINDINGS.test(findings) ? findings : await answer(`Answer again. ${FORM}`);
  } finally {
    session.close();
    main.session.append({ type: "subagent", callId, sessionId: session.id, name: "review", ...session.spent() });
  }
}
