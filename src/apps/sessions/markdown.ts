// All that a person, a model or a tool wrote is quoted or fenced, so none of it can spill over or pass for a heading.

import { fenced } from "../../util/escape.ts";
import type { Observed, Step, ToolCall, Trajectory } from "./atif.ts";

const SPEAKERS = { user: "User", agent: "Assistant", system: "ZenCode" };
/** Longer text is folded away. */
const OPEN_LINES = 12;

export function markdownOf(trajectory: Trajectory): string {
  const { session_id, agent, steps } = trajectory;
  const facts = [agent.model_name, steps[0]?.timestamp].filter(Boolean).join(" · ");
  return `${[`# ZenCode session ${session_id}`, facts, ...blocksOf(trajectory)].join("\n\n")}\n`;
}

function blocksOf({ steps, subagent_trajectories }: Trajectory): string[] {
  let speaker: Step["source"] | undefined;
  return steps.flatMap(({ source, message, tool_calls = [], observation, extra }) => {
    const notes = extra?.notes ? [fenced(extra.notes.join("\n"))] : [];
    if (extra?.system_prompt) return notes;
    const heading = source === speaker && source !== "user" ? [] : [`## ${SPEAKERS[source]}`];
    speaker = source;
    const words = extra?.typed ?? message;
    const text = words.trim() ? [source === "system" ? folded(words) : quoted(words)] : [];
    if (words !== message) text.push(details("Sent with it", fenced(message.slice(words.length).trim())));
    const calls = tool_calls.flatMap((call, index) =>
      callBlocks(call, observation?.results[index], subagent_trajectories),
    );
    return [...heading, ...text, ...calls, ...notes];
  });
}

function callBlocks(call: ToolCall, result: Observed | undefined, subagents: readonly Trajectory[]): string[] {
  const { status = "no result", display } = result?.extra ?? {};
  const title = `**${call.function_name.replace(/[^\w-]/g, "?")}**${status === "ok" ? "" : ` (${status})`}`;
  if (display?.type === "diff" && display.patch) return [title, fenced(display.patch, "diff")];
  const input =
    display?.type === "command"
      ? fenced(display.command, "sh")
      : fenced(call.extra?.input ?? JSON.stringify(call.arguments, null, 2), "json");
  const child = subagents.find(({ trajectory_id: id }) => id === result?.subagent_trajectory_ref?.[0]?.trajectory_id);
  const work = child ? [details("The subagent's steps", quoted(blocksOf(child).join("\n\n")))] : [];
  return [title, input, ...work, ...(result?.content.trim() ? [folded(result.content)] : [])];
}

function quoted(text: string): string {
  return text
    .trimEnd()
    .split("\n")
    .map((line) => (line ? `> ${line}` : ">"))
    .join("\n");
}

function folded(text: string): string {
  const { length } = text.trimEnd().split("\n");
  const block = fenced(text.trimEnd());
  return length > OPEN_LINES ? details(`${length} lines`, block) : block;
}

function details(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}
