import { rmSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, PRIVATE_FILE, readTypedFile, writeAtomic } from "../host/files.ts";
import { sha256 } from "../host/hash.ts";
import type { Paths } from "../host/paths.ts";
import { MODES } from "../kernel/approval.ts";
import { isObject } from "../util/json.ts";
import type { Settings } from "./schema.ts";

interface Divided {
  /** What can only make ZenCode more careful, or changes nothing that matters to safety. */
  harmless: Settings;
  /** What runs a program, loosens a rule or names an endpoint. */
  guarded: Settings;
}

/** A key is guarded unless it is named here, so that a new setting is safe by default. */
export function divide(project: Settings, user: Settings): Divided {
  const { permissions: { allow, ...stricter } = {}, ...rest } = project;
  const isHarmless: Partial<Record<string, boolean>> = {
    thinking: true,
    contextWindow: true,
    stallSeconds: true,
    definitions: true,
    // The embedded provider downloads and loads whatever it is pointed at.
    model: !/^local(\/|$)/i.test(project.model ?? ""),
    mode: MODES.indexOf(project.mode ?? "plan") <= MODES.indexOf(user.mode ?? "auto"),
    maxSteps: (project.maxSteps ?? 0) <= (user.maxSteps ?? Number.POSITIVE_INFINITY),
    maxCost: (project.maxCost ?? 0) <= (user.maxCost ?? Number.POSITIVE_INFINITY),
  };
  const entries = Object.entries({ ...rest, permissions: { allow } }).filter(([, value]) => !isEmpty(value));
  return {
    harmless: { ...Object.fromEntries(entries.filter(([key]) => isHarmless[key])), permissions: stricter },
    guarded: Object.fromEntries(entries.filter(([key]) => !isHarmless[key])),
  };
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && value !== null && Object.values(value).every(isEmpty));
}

/** `changed`: the folder was trusted, but with other settings than it has now. */
export type Trust = "trusted" | "untrusted" | "changed";

export function trustOf(paths: Paths, guarded: Settings): Trust {
  const stored = readTypedFile(trustPath(paths));
  if (stored === undefined) return "untrusted";
  return stored.trim() === fingerprint(guarded) ? "trusted" : "changed";
}

export function grantTrust(paths: Paths, guarded: Settings): void {
  makePrivateFolder(paths.grantsDir);
  writeAtomic(trustPath(paths), `${fingerprint(guarded)}\n`, PRIVATE_FILE);
}

export function revokeTrust(paths: Paths): void {
  rmSync(trustPath(paths), { force: true });
}

function trustPath(paths: Paths): string {
  return join(paths.grantsDir, "trust");
}

/** Of the values alone, so that a comment, a line ending or the order of keys asks no new question. */
export function fingerprint(guarded: Settings | string): string {
  const sorted = (_key: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return `1 ${sha256(JSON.stringify(guarded, sorted))}`;
}

export function whatIsIgnored(trust: Trust, guarded: Settings): string {
  const names = Object.keys(guarded).map((key) => (key === "permissions" ? "permissions.allow" : key));
  const cause = trust === "changed" ? "have changed since you trusted it" : "are not trusted";
  return `This folder's settings ${cause}, so these are ignored: ${names.join(", ")}.`;
}
