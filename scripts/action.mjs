// The last step of action.yml: one headless turn, reported as the step's outputs and the job's summary.
// It is plain JavaScript so that the runner's Node can start it as it is.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** @typedef {import("../src/kernel/outcome.ts").TurnResult} TurnResult */
/** @typedef {Partial<TurnResult> & Pick<TurnResult, "status">} Outcome */
/** @typedef {Record<string, string | undefined>} Inputs */

const CLI = join(import.meta.dirname, "../dist/cli.js");
const MAX_TEXT = 30_000;
const MAX_PATHS = 1000;
/** The runner's files for outputs, variables and the like, which no command of the model's should be led to. */
const WITHHELD = /^(GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)|ACTIONS_\w*TOKEN|ZENCODE_INPUTS)$/;

/** With `=`, no value can be taken for a flag. @param {Inputs} inputs @returns {string[]} */
function flagsFrom(inputs) {
  const single = ["model", "base-url", "mode", "verify", "attempts", "max-steps", "max-cost"];
  const trust = inputs.trust?.trim().toLowerCase() || "false";
  if (trust !== "true" && trust !== "false") throw new Error(`trust must be true or false, not "${inputs.trust}".`);
  const pairs = [
    ["cwd", inputs["working-directory"]],
    ...single.map((name) => [name, inputs[name]?.replaceAll("\r\n", "\n")]),
    ...["allow", "deny"].flatMap((name) => (inputs[name] ?? "").split("\n").map((rule) => [name, rule])),
  ];
  const flags = pairs.flatMap(([name, value]) => (value?.trim() ? `--${name}=${value.trim()}` : []));
  return trust === "true" ? [...flags, "--trust"] : flags;
}

/** @param {string} text @returns {void} */
function log(text) {
  const lines = text.trimEnd().split(/\r\n|[\r\n]/);
  process.stdout.write(lines.map((line) => `| ${line.replace(/(?!\t)\p{Cc}/gu, "")}\n`).join(""));
}

/** @param {Inputs} inputs @returns {Promise<{ outcome: Outcome, exit: number }>} */
async function run(inputs) {
  if (!inputs.prompt?.trim()) throw new Error("The prompt input is empty.");
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
  const child = spawn(process.execPath, [CLI, "-p", "--output-format=stream-json", ...flagsFrom(inputs)], { env });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) process.on(signal, () => child.kill(signal));
  // On stdin, a prompt made from an issue's text cannot attach a file with @path.
  child.stdin.on("error", () => {}).end(inputs.prompt);

  /** @type {TurnResult | undefined} */
  let result;
  let complaints = "";
  createInterface(child.stderr).on("line", (line) => {
    complaints = `${complaints}${line}\n`.slice(-MAX_TEXT);
    log(line);
  });
  createInterface(child.stdout).on("line", (line) => {
    if (!line.endsWith("}")) return; // cut short by a kill
    /** @type {import("../src/kernel/event.ts").AgentEvent | TurnResult} */
    const event = JSON.parse(line);
    if (event.type === "result") result = event;
    if (event.type === "call_start") log(`→ ${event.title}`);
    if (event.type === "retry") log(`${event.reason} Trying again.`);
    if (event.type === "check") log(event.passed ? "✓ The check passed." : `✗ The check failed:\n${event.output}`);
  });
  const [code, signal] = await once(child, "close");
  const error = complaints.trim() || `ZenCode ended with ${signal ?? `status ${code}`}.`;
  return { outcome: result ?? { status: "failed", error }, exit: code ?? 1 };
}

/** @param {string} text @returns {string} */
function bounded(text) {
  // A later step could not be given a NUL in its environment.
  return text.replaceAll("\0", "").slice(0, MAX_TEXT).toWellFormed();
}

/** @param {Outcome} outcome @param {string} file @returns {string} */
function outputsOf({ status, text = "", changedFiles = [], verification, costUsd, sessionId = "" }, file) {
  const outputs = {
    status,
    text: bounded(text),
    verified: verification?.passed ?? false,
    changed: changedFiles.length > 0,
    "changed-files": JSON.stringify(changedFiles.slice(0, MAX_PATHS)),
    "weakened-tests": JSON.stringify(verification?.weakenedTests.slice(0, MAX_PATHS) ?? []),
    "cost-usd": costUsd?.toFixed(4) ?? "",
    "session-id": sessionId,
    "result-file": file,
  };
  // Made after the model has finished, so that no text of its own can end a value early.
  const end = randomUUID();
  return Object.entries(outputs)
    .map(([name, value]) => `${name}<<${end}\n${value}\n${end}\n`)
    .join("");
}

/** @param {Outcome} outcome @returns {string} */
function summaryOf({ status, text, error, changedFiles = [], denied = [], verification, costUsd }) {
  const sections = {
    Error: error,
    Answer: text,
    [`The check ${verification?.passed ? "passed" : "failed"}`]: verification?.command,
    "Test changes to review": verification?.weakenedTests.join("\n"),
    "Changed files": changedFiles.join("\n"),
    Denied: denied.map(({ title, allow }) => (allow ? `${title} (to allow it: ${allow})` : title)).join("\n"),
  };
  // Inside <pre> nothing is Markdown, so the model can show no image, link or heading.
  const literal = (/** @type {string} */ body) => bounded(body).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return [
    `## ZenCode: ${status}${costUsd ? ` ($${costUsd.toFixed(4)})` : ""}\n`,
    ...Object.entries(sections).flatMap(([title, body]) =>
      body ? `### ${title}\n\n<pre>${literal(body)}</pre>\n` : [],
    ),
  ].join("\n");
}

const { ZENCODE_INPUTS = "{}", GITHUB_OUTPUT, GITHUB_STEP_SUMMARY, RUNNER_TEMP = tmpdir() } = process.env;
// The runner obeys commands in what a step prints, until it is told to wait for this word.
const resume = randomUUID();
process.stdout.write(`::stop-commands::${resume}\n`);
const { outcome, exit } = await run(JSON.parse(ZENCODE_INPUTS)).catch((/** @type {Error} */ { message }) => {
  log(message);
  return { outcome: /** @type {Outcome} */ ({ status: "failed", error: message }), exit: 2 };
});
if (outcome.text) log(outcome.text);
process.stdout.write(`::${resume}::\n`);

const file = join(RUNNER_TEMP, `zencode-${randomUUID()}.json`);
writeFileSync(file, `${JSON.stringify(outcome)}\n`);
if (GITHUB_OUTPUT) appendFileSync(GITHUB_OUTPUT, outputsOf(outcome, file));
if (GITHUB_STEP_SUMMARY) appendFileSync(GITHUB_STEP_SUMMARY, summaryOf(outcome));
if (exit !== 0) process.stdout.write(`::error::ZenCode ended as ${outcome.status}. The job's summary says why.\n`);
process.exitCode = exit;
