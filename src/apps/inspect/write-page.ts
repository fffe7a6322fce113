import { createHash } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AgentOptions } from "../../agent/api.ts";
import { loadFeatures, openProject } from "../../agent/project.ts";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../../host/files.ts";
import { findSession } from "../../kernel/session/store.ts";
import { ConfigError, codeOf, messageOf } from "../../util/errors.ts";
import { shareableJson } from "../sessions/shareable.ts";
import { type PageAssets, pageAssets } from "./assets.ts";
import { buildTimeline } from "./build-timeline.ts";

interface InspectOptions extends Pick<AgentOptions, "cwd" | "env" | "apiKey"> {
  /** A session's id or the start of one. By default the workspace's latest. */
  session?: string;
  warn(text: string): void;
}

/** Writes a session as one private page, and resolves to its path. It opens no agent, so it needs no model or key. */
export async function writePage(
  { session, warn, ...options }: InspectOptions,
  out: string | undefined,
): Promise<string> {
  // Nothing is run or sent, so the folder's settings can safely name more keys to hide.
  const project = await openProject({ ...options, trust: true });
  const { paths } = project;
  const id = findSession(paths, session ?? "latest");
  const undo = Object.values(await loadFeatures()).find(({ patches }) => patches);
  const timeline = await buildTimeline(paths, id, await undo?.patches?.(paths));
  for (const warning of timeline.warnings) warn(warning);
  const data = shareableJson(project, timeline);
  const folder = join(paths.projectDir, "pages");
  if (out === undefined) makePrivateFolder(folder);
  return save(resolve(out ?? join(folder, `${id}.html`)), documentOf(data, await pageAssets()));
}

function save(path: string, page: string): string {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found && !found.isFile()) throw new Error("it is not a regular file.");
    if (found?.size && !/\.html?$/i.test(path)) throw new Error("that would replace a file that is not a web page.");
    writeAtomic(found ? realpathSync(path) : path, page, PRIVATE_FILE);
    return path;
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "its folder does not exist." : messageOf(error);
    const Failure = codeOf(error) === "ENOSPC" ? Error : ConfigError;
    throw new Failure(`The page cannot be written to ${path}: ${cause}`);
  }
}

/** The session is only ever data: no `<` of its own reaches the parser, and the script may not write markup. */
function documentOf(data: string, { script, style }: PageAssets): string {
  const hashOf = (source: string): string => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ZenCode session</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This page draws itself with JavaScript. It uses no network.</noscript>
<script type="application/json" id="timeline">${data.replaceAll("<", "\\u003c")}</script>
<script>${script}</script>
</body>
</html>
`;
}
