import { mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { createScanner, findNodeAtLocation, getNodeValue, type Node, parseTree } from "jsonc-parser";
import { makePrivateFolder, PRIVATE_FILE, writeAtomic } from "../host/files.ts";
import { withLock } from "../host/lock.ts";
import { type Paths, realPath } from "../host/paths.ts";
import type { Json } from "../kernel/message.ts";
import { isSettingsFile } from "./load.ts";

/** Gets the key's present value and gives the new one. Undefined removes the key. */
export type Update = (current: Json | undefined) => Json | undefined;

/** A file of settings. `shared` is one in the project, which others may read. */
type SavedFile = { path: string; shared: boolean; parse(path: string, text: string): unknown };

/** Changes one key, and leaves every other byte of the file as it is. Resolves to the file's path. */
export async function saveKey(paths: Paths, file: SavedFile, keys: readonly string[], update: Update): Promise<string> {
  const { path, shared, parse } = file;
  await withLock(join(paths.dataDir, "settings.lock"), () => {
    const exists = isSettingsFile(path);
    const [, bom = "", text = ""] = /^(\ufeff?)(.*)$/s.exec(exists ? readFileSync(path, "utf8") : "") ?? [];
    parse(path, text); // a file that cannot be understood is not ours to rewrite
    const changed = withKeyUpdated(text, keys, update);
    parse(path, changed);
    if (shared) mkdirSync(dirname(path), { recursive: true });
    else makePrivateFolder(dirname(path));
    const newMode = shared ? undefined : PRIVATE_FILE;
    // Through a link, since people keep their settings in a dotfiles repository.
    writeAtomic(realPath("/", path), bom + changed, exists ? statSync(path).mode & 0o777 : newMode);
  });
  return path;
}

/**
 * JSONC text with one key set, added or removed. jsonc-parser's own `modify` reformats the neighbouring key, and
 * drops or moves the comments beside it.
 */
export function withKeyUpdated(text: string, keys: readonly string[], update: Update): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const root = parseTree(text, [], { allowTrailingComma: true });
  if (!root) return withKeyUpdated(`${text}${/[^\n]$/.test(text) ? eol : ""}{}${eol}`, keys, update);

  const node = findNodeAtLocation(root, [...keys]);
  const current = node && (getNodeValue(node) as Json);
  const value = update(current);
  if (JSON.stringify(value) === JSON.stringify(current)) return text;
  if (node?.parent && value === undefined) return without(text, node.parent);
  if (node) {
    const added = additions(current, value);
    return added ? withLast(text, node, added.map(oneLine).join(", "), eol) : splice(text, node, oneLine(value));
  }
  const name = keys.at(-1) ?? "";
  const parent = findNodeAtLocation(root, keys.slice(0, -1));
  if (parent?.type === "object") return withLast(text, parent, `${JSON.stringify(name)}: ${oneLine(value)}`, eol);
  return withKeyUpdated(text, keys.slice(0, -1), () => ({ [name]: value }));
}

function oneLine(value: Json | undefined): string {
  return JSON.stringify(value, null, 1).replace(/\n */g, " ");
}

/** What `after` has at its end, if it is the list `before` with more added. */
function additions(before: Json | undefined, after: Json | undefined): Json[] | undefined {
  if (!Array.isArray(before) || !Array.isArray(after)) return undefined;
  return JSON.stringify(after.slice(0, before.length)) === JSON.stringify(before)
    ? after.slice(before.length)
    : undefined;
}

/** Adds a member on a line of its own at the end of an object or list. */
function withLast(text: string, container: Node, member: string, eol: string): string {
  const last = container.children?.at(-1);
  const close = container.offset + container.length - 1;
  const end = text.slice(0, close).trimEnd().length;
  const outer = indentAt(text, container.offset);
  const lastIndent = last ? indentAt(text, last.offset) : outer;
  const indent = lastIndent.length > outer.length ? lastIndent : `${outer}  `;
  const closing = text.slice(end, close).includes("\n") ? "" : eol + outer;
  const added = splice(text, { offset: end, length: closing ? close - end : 0 }, `${eol}${indent}${member}${closing}`);
  return last && commaAfter(text, last) === undefined
    ? splice(added, { offset: last.offset + last.length, length: 0 }, ",")
    : added;
}

function without(text: string, property: Node): string {
  const previous = property.parent?.children?.[property.parent.children.indexOf(property) - 1];
  const comma = commaAfter(text, property) ?? (previous && commaAfter(text, previous));
  const blanked = comma === undefined ? text : splice(text, { offset: comma, length: 1 }, "\0");
  // NUL marks the comma without moving any offset, and valid JSON has none.
  const rest = blanked.slice(property.offset + property.length).replace("\0", "");
  const start = blanked.slice(0, property.offset).replace("\0", "");
  const leavesEmptyLine = /^\r?\n/.test(rest);
  return (leavesEmptyLine ? start.replace(/\r?\n[ \t]*$/, "") : start) + rest;
}

function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(node.offset + node.length);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1, offset))?.[0] ?? "";
}

function splice(text: string, { offset, length }: { offset: number; length: number }, inserted: string): string {
  return text.slice(0, offset) + inserted + text.slice(offset + length);
}
