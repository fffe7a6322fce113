import type { Prompt } from "@modelcontextprotocol/client";
import type { PromptCommand } from "../../kernel/extension.ts";
import { piecesOfBlock } from "./content.ts";
import type { Server } from "./server.ts";

export function commandFrom(server: Server, prompt: Prompt, fullName: string): PromptCommand {
  const wanted = prompt.arguments ?? [];
  const usage = wanted.map(({ name, required }) => (required ? name.toUpperCase() : `[${name.toUpperCase()}]`));
  return {
    name: fullName,
    takes: "[arguments]",
    summary: [usage.join(" "), prompt.description ?? prompt.title].filter(Boolean).join(": "),
    async expand(typed, signal) {
      const words = wordsOf(typed, wanted.length);
      const missing = wanted.find(({ required }, index) => required && words[index] === undefined);
      if (missing) throw new Error(`${missing.name} is missing. Write /${fullName} ${usage.join(" ")}`);
      const given = Object.fromEntries(words.map((word, index) => [wanted[index]?.name, word]));
      const { messages } = await server.use(signal, (client, options) =>
        client.getPrompt({ name: prompt.name, arguments: given }, options),
      );
      const texts = messages.flatMap(({ role, content }) =>
        piecesOfBlock(content).map((piece) => {
          const text = typeof piece === "string" ? piece : `[${piece.mime} left out]`;
          return role === "assistant" ? `Assistant: ${text}` : text;
        }),
      );
      const text = [...texts, wanted.length === 0 ? typed : ""].filter(Boolean).join("\n\n");
      if (!text.trim()) throw new Error(`${server.name} gave an empty prompt.`);
      return server.hideSecrets(text);
    },
  };
}

/** At most `count` words, which may be quoted. The last takes the rest of the line. */
function wordsOf(typed: string, count: number): string[] {
  const matches = [...typed.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)];
  return matches.slice(0, count).map((match, index) => {
    const takesRest = index === count - 1 && matches.length > count;
    return takesRest ? typed.slice(match.index) : (match[1] ?? match[2] ?? match[0]);
  });
}
