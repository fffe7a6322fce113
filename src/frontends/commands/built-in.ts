// The commands that are about the agent or the session as a whole. The rest come from features.

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { version } from "../../../package.json";
import { MODES, type Mode } from "../../kernel/approval.ts";
import type { ActionCommand } from "../../kernel/extension.ts";
import { textOf } from "../../kernel/message.ts";
import { readDetails, updateDetails } from "../../kernel/session/details.ts";
import { sessionsIn } from "../../kernel/session/store.ts";
import { describeReport } from "../../util/change-report.ts";
import { escapeControls, oneLine } from "../../util/escape.ts";
import { formatCost, formatShare, formatTokens, progressBar } from "../../util/figures.ts";
import { oneOf } from "../../util/flags.ts";
import { hideKeys } from "../../util/key-shapes.ts";
import { stdout } from "../../util/print.ts";
import { firstFew, plural } from "../../util/words.ts";
import { tokensInUse } from "../agent-handle.ts";
import type { FrontEnd } from "./ui.ts";

export const MODE_MEANINGS: Readonly<Record<Mode, string>> = {
  plan: "reads and plans, and changes nothing",
  ask: "asks before each change",
  auto: "works in the sandbox, and asks for anything more",
  yolo: "no sandbox and no questions",
};

const NAME_LENGTH = 80;

const CONTEXT_PARTS = [
  ["system", "Instructions"],
  ["tools", "Tools"],
  ["user", "Your messages"],
  ["replies", "Replies"],
  ["results", "Tool results"],
] as const;

export function builtInCommands(front: FrontEnd): ActionCommand[] {
  const everywhere: ActionCommand[] = [
    {
      name: "model",
      takes: "[name]",
      summary: "Choose a model, sign in, or add a key",
      run: async (id, _, signal) => (await import("./model.ts")).switchModel(front, id, signal),
    },
    {
      name: "thinking",
      takes: "[level]",
      summary: "Choose how hard the model thinks",
      run: async (level) => (await import("./model.ts")).switchThinking(front, level),
    },
    {
      name: "mode",
      takes: "[name]",
      summary: "Choose how much it may do unasked",
      anytime: true,
      run: (name) => switchMode(front, name),
    },
    { name: "status", summary: "Show the session, model and sandbox", anytime: true, run: () => showStatus(front) },
    { name: "name", takes: "[name]", summary: "Name this session", anytime: true, run: (name) => rename(front, name) },
    { name: "context", summary: "Show what fills the context window", anytime: true, run: () => showContext(front) },
    { name: "cost", summary: "Show this session's tokens and cost", anytime: true, run: () => showCost(front) },
    {
      name: "inspect",
      takes: "[file]",
      summary: "Write this session as a web page",
      anytime: true,
      run: (file) => inspect(front, file),
    },
  ];
  if (!front.quit) return everywhere;
  return [
    ...everywhere,
    { name: "copy", summary: "Copy the last reply", anytime: true, run: () => copyReply(front) },
    { name: "rewind", summary: "Go back to before an earlier turn", run: () => rewind(front) },
    { name: "resume", takes: "[id|name]", summary: "Go on with an earlier session", run: (id) => resume(front, id) },
    { name: "fork", summary: "Go on in a copy of this session", run: () => fork(front) },
    { name: "new", summary: "Start a new session", run: () => startNew(front) },
    { name: "quit", summary: "Leave ZenCode", anytime: true, run: front.quit },
  ];
}

async function switchMode({ handle, ui }: FrontEnd, name: string): Promise<void> {
  const choices = MODES.map((value) => ({ label: value, detail: MODE_MEANINGS[value], value }));
  const selected = handle.agent.status().mode;
  const mode = name ? oneOf("The mode", name, MODES) : await ui.pick("Mode", choices, { selected });
  if (!mode) return;
  await handle.configure({ mode });
  ui.say(`In ${mode} mode: ${MODE_MEANINGS[mode]}.`);
}

async function showStatus({ handle: { agent, options, paths }, ui }: FrontEnd): Promise<void> {
  const status = agent.status();
  const { workspace, model, mode, contextWindow, costUsd } = status;
  const { name } = readDetails(paths.projectDir, agent.sessionId);
  const sandbox = await agent.shell.sandbox();
  const confinement = sandbox.available ? sandbox.name : `none. ${sandbox.reason} ${sandbox.fix}`;
  const joined = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(" · ");
  ui.list([
    ["Version", version],
    ["Session", joined(name, agent.sessionId, plural(agent.turns().length, "turn"))],
    ["Folder", workspace],
    ["Model", joined(model, options.baseUrl)],
    ["Mode", `${mode}: ${MODE_MEANINGS[mode]}`],
    ["Sandbox", mode === "yolo" ? "off" : confinement],
    ["Context", `${formatTokens(tokensInUse(status))} of ${formatTokens(contextWindow)} tokens`],
    ["Cost", costInWords(costUsd)],
  ]);
}

async function rename({ handle: { agent, paths }, ui }: FrontEnd, typed: string): Promise<void> {
  const given = typed || (ui.ask ? await ui.ask("A name for this session") : "");
  if (given === undefined) return;
  const name = oneLine(hideKeys(given.replace(/^(["'])(.*)\1$/, "$2")), NAME_LENGTH);
  if (!name) throw new Error("Give a name, as in /name login bug.");
  updateDetails(paths.projectDir, agent.sessionId, { name });
  ui.say(`This session is now "${name}". /resume and --resume find it by that name.`);
}

async function copyReply({ handle: { agent, paths }, ui }: FrontEnd): Promise<void> {
  const reply = agent.messages().findLast((message) => message.role === "assistant" && textOf(message).trim());
  if (!reply) return ui.say("There is no reply to copy yet.");
  const text = escapeControls(textOf(reply)).trim();
  const { copyText } = await import("../../host/clipboard.ts");
  if (await copyText(paths, text)) return ui.say("Copied the last reply.");
  // Over SSH, only the terminal can reach the user's clipboard. It does not say whether it did.
  if (process.stdout.isTTY) stdout().write(`\x1b]52;c;${Buffer.from(text).toString("base64")}\x07`);
  ui.say(
    "No clipboard program took it, so the terminal was asked to copy it. If nothing pastes, install wl-clipboard or xclip, or allow OSC 52 in the terminal.",
    "warning",
  );
}

function showContext({ handle, ui }: FrontEnd): void {
  const status = handle.agent.status();
  const [used, window] = [tokensInUse(status), status.contextWindow];
  const row = (tokens: number): string => `${progressBar(tokens / window)} ${formatTokens(tokens)}`;
  ui.list([
    ...CONTEXT_PARTS.map(([key, label]) => [label, row(status.context[key])] as const),
    ["In all", `${row(used)} of ${formatTokens(window)} tokens (${formatShare(used, window)})`],
    ["Free", row(Math.max(0, window - used))],
  ]);
}

function showCost({ handle, ui }: FrontEnd): void {
  const { usage, costUsd } = handle.agent.status();
  const cached = usage.input > 0 ? ` (${formatShare(usage.cached, usage.input)} cached)` : "";
  ui.list([
    ["Input", `${formatTokens(usage.input)} tokens${cached}`],
    ["Output", `${formatTokens(usage.output)} tokens`],
    ["Cost", costInWords(costUsd)],
  ]);
}

function costInWords(usd: number | null): string {
  return usd === null ? "unknown: the model has no price" : formatCost(usd);
}

async function inspect({ handle: { agent, options }, ui }: FrontEnd, file: string): Promise<void> {
  const [first] = agent.entries();
  if (!first) return ui.say("There is nothing to inspect yet.");
  const { writePage } = await import("../../apps/inspect/write-page.ts");
  const cwd = agent.status().workspace;
  const warn = (text: string): void => ui.say(text, "warning");
  const path = await writePage(
    { cwd, env: options.env, apiKey: options.apiKey, session: agent.sessionId, warn },
    file ? resolve(cwd, file) : undefined,
  );
  ui.say(`Open this in a browser:\n${pathToFileURL(path)}`);
}

async function rewind({ handle: { agent }, ui, editPrompt }: FrontEnd): Promise<void> {
  const choices = agent.turns().map((value) => ({ label: hideKeys(value.title), detail: age(value.at), value }));
  if (choices.length === 0) return ui.say("There is no turn to go back to.");
  const picked = await ui.pick("Go back to before which prompt?", choices.toReversed(), { search: true });
  if (!picked) return;
  const { turn } = picked;
  const preview = await agent.rewind({ turn, restore: "code", dryRun: true });
  const paths = preview?.files.map(({ path }) => path) ?? [];
  const files = paths.length > 0 ? `${plural(paths.length, "file")}: ${firstFew(paths, 5)}` : "no file changes";
  const detail = preview?.git ? `git, and ${files}` : files;
  if (preview?.caution) ui.say(preview.caution, "warning");
  const restore = await ui.pick("Restore what?", [
    { label: "Code and conversation", detail, value: "both" },
    { label: "Conversation only", value: "conversation" },
    { label: "Code only", detail, value: "code" },
  ] as const);
  if (!restore) return;
  const report = await agent.rewind({ turn, restore });
  if (report) {
    // The report's own heading names one turn, and a rewind may span many.
    const heading = report.files.length > 0 ? `Restored the code to before turn ${turn}:` : "No file was restored.";
    ui.print((paint) =>
      describeReport(report, { direction: "undo", preview: false, paint }).with(0, paint("bold", heading)),
    );
  }
  if (restore === "code") return;
  ui.say(`The conversation is back to before turn ${turn}.${editPrompt ? " Its prompt is in the draft." : ""}`);
  editPrompt?.(picked);
}

async function resume(front: FrontEnd, typed: string): Promise<void> {
  const id = typed || (await pickSession(front));
  if (!id) return;
  await front.handle.switchTo({ resume: id });
  front.ui.say(`Resumed session ${front.handle.agent.sessionId}.`);
  await front.replay?.();
}

export async function pickSession({ handle, ui }: FrontEnd): Promise<string | undefined> {
  const current = handle.isOpen && handle.agent.sessionId;
  const choices = sessionsIn(handle.paths)
    .filter(({ id }) => id !== current)
    .map(({ id, title, turns, updatedAt }) => ({
      label: hideKeys(title),
      detail: `${age(updatedAt)} · ${plural(turns, "turn")}`,
      value: id,
    }));
  if (choices.length > 0) return ui.pick("Resume a session", choices, { search: true });
  ui.say(`This folder has no ${current ? "other " : ""}sessions.`);
  return undefined;
}

async function fork({ handle, ui }: FrontEnd): Promise<void> {
  const original = handle.resumableId();
  if (!original) return ui.say("There is nothing to fork yet.");
  await handle.switchTo({ resume: original, fork: true });
  ui.say(`This is now a copy. /resume ${original} goes back to the original.`);
}

async function startNew({ handle, ui }: FrontEnd): Promise<void> {
  await handle.switchTo({});
  ui.say("This is a new session. /resume goes back to an earlier one.");
}

/** Such as `5m ago`, from an ISO time. */
function age(at: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}
