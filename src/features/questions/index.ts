import { maskAll } from "../../host/mask.ts";
import type { AskUser, Feature, FeatureHost } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Tool } from "../../kernel/tool.ts";
import { oneLine } from "../../util/escape.ts";
import { isObject, listOf, objectOf } from "../../util/json.ts";

const MAX_OPTIONS = 10;
const TITLE_LENGTH = 200;
const NO_ANSWER = "The user gave no answer. Go on with your best judgement, and say what you assumed.";

export default {
  open(host) {
    const tools = host.askUser ? [askTool(host, host.askUser)] : [];
    // The user has not seen what a subagent is doing, so it puts its questions in its report.
    return { tools: (loop) => (loop === host.main ? tools : []) };
  },
} satisfies Feature;

/** It is not read-only, so that it runs alone, and no other question opens beside it. */
function askTool({ keys }: FeatureHost, askUser: AskUser): Tool<{ question: string; options?: string[] }> {
  return {
    name: "ask_user",
    description: "Ask the user one question, only when the answer changes the work and you cannot find it out.",
    parameters: {
      type: "object",
      properties: {
        question: { type: "string" },
        options: { type: "array", items: { type: "string" }, description: "Short, best first. They can type another" },
      },
      required: ["question"],
    },
    spellings: { names: { question: "prompt message", options: "choices", questions: "" }, harmless: "header" },
    repair,
    async plan(input) {
      const { question, options = [] } = maskAll(input, keys.values());
      const choices = [...new Set(options.map((option) => option.trim()).filter(Boolean))];
      if (!question.trim()) throw new Error("Not asked: the question is empty.");
      if (choices.length > MAX_OPTIONS) throw new Error(`Not asked: give at most ${MAX_OPTIONS} options.`);
      return {
        title: `ask ${oneLine(question, TITLE_LENGTH)}`,
        effects: [],
        async run({ signal }) {
          const answer = (await askUser(question.trim(), choices, signal))?.trim();
          signal.throwIfAborted();
          const content = answer ? `The user answered: ${answer}` : NO_ANSWER;
          return { content, display: { type: "summary", text: answer || "no answer" } };
        },
      };
    },
  };
}

/** Other agents' tools take a list of questions, whose options have a label and a description. */
function repair({ questions, ...input }: JsonObject): JsonObject {
  if (listOf(questions).length > 1) throw new Error("Not asked: put each question in a call of its own.");
  const { question, options } = { ...objectOf(listOf(questions)[0]), ...input };
  if (!Array.isArray(options)) return { question, options };
  const labels = options.map((one) => (isObject(one) ? [one.label, one.description].filter(Boolean).join(": ") : one));
  return { question, options: labels };
}
