// What another agent's set-up would run or loosen needs a yes. Each piece has its own, so that one new allow rule
// does not switch off the hooks beside it.

import { appendFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, orNothing, PRIVATE_FILE, readTypedFile } from "../host/files.ts";
import { MASK } from "../host/mask.ts";
import type { Paths } from "../host/paths.ts";
import { objectOf } from "../util/json.ts";
import type { Settings, Setup } from "./schema.ts";
import { fingerprint } from "./trust.ts";

const SECRET_NAME = /auth|key|token|secret|passw/i;
/** A path or a command is shown whatever its name, since the yes is for that. */
const KEY_LIKE = /^(Bearer |Basic )?\w[\w+=:./-]*$/i;

/** One allow rule, server, variable or folder, or one event's hooks. */
export interface Offer extends Pick<Setup, "source" | "isHome" | "settings"> {
  /** Undefined until the user has been asked. */
  accepted: boolean | undefined;
}

export function offersIn(paths: Paths, { source, isHome }: Setup, guarded: Settings): Offer[] {
  const { permissions, ...tables } = guarded;
  const pieces: Settings[] = [
    ...(permissions?.allow ?? []).map((rule) => ({ permissions: { allow: [rule] } })),
    ...Object.entries(tables).flatMap(([key, table]) =>
      Object.entries(objectOf(table)).map(([name, value]) => ({ [key]: { [name]: value } })),
    ),
  ];
  const answers = pieces.length > 0 ? readAnswers(answersPath(paths, isHome)) : undefined;
  return pieces.map((settings) => ({ source, isHome, settings, accepted: answers?.get(fingerprint(settings)) }));
}

export function answer(paths: Paths, offers: readonly Offer[], accepted: boolean): void {
  for (const { isHome, settings } of offers) record(answersPath(paths, isHome), fingerprint(settings), accepted);
}

/** The answer to another question about this folder, if it has had one. */
export function answerOn(paths: Paths, subject: string): boolean | undefined {
  return readAnswers(answersPath(paths, false)).get(fingerprint(subject));
}

export function setAnswerOn(paths: Paths, subject: string, yes: boolean): void {
  record(answersPath(paths, false), fingerprint(subject), yes);
}

export function forgetAnswers(paths: Paths, isHome: boolean): void {
  rmSync(answersPath(paths, isHome), { force: true });
}

/** A heading for each file, a line for each piece, and one for all of its allow rules, of which there may be hundreds. */
export function describeOffers(offers: readonly Offer[]): string[] {
  const hidden = (name: string, value: unknown): unknown =>
    SECRET_NAME.test(name) && typeof value === "string" && KEY_LIKE.test(value) ? MASK : value;
  return [...new Set(offers.map(({ source }) => source))].flatMap((source) => {
    const pieces = offers.filter((offer) => offer.source === source).map(({ settings }) => settings);
    const allow = pieces.flatMap(({ permissions }) => permissions?.allow ?? []);
    const shown = [...(allow.length > 0 ? [{ allow }] : []), ...pieces.filter(({ permissions }) => !permissions)];
    return [`From ${source}:`, ...shown.map((piece) => `  ${JSON.stringify(piece, hidden).slice(1, -1)}`)];
  });
}

/** A sentence for the folder and one for the home folder, if there are any such offers. */
export function whatWaits(offers: readonly Offer[]): string[] {
  return [false, true].flatMap((isHome) => {
    const own = offers.filter((offer) => offer.isHome === isHome);
    const names = own.map(
      ({ source, settings }) => `${settings.permissions ? "allow rules" : Object.keys(settings)} in ${source}`,
    );
    const remedy = `zencode trust${isHome ? " --home" : ""}`;
    const text = `These need your yes, and are not used: ${[...new Set(names)].join(", ")}. Run ${remedy}, which --trust does not stand in for.`;
    return own.length > 0 ? [text] : [];
  });
}

/** Passes each text on the first time only, across runs: for what the user cannot mend, and need not hear daily. */
export function onlyOnce({ dataDir }: Paths, warn: (text: string) => void): (text: string) => void {
  const path = join(dataDir, "notices");
  return (text) => {
    if (readAnswers(path).has(fingerprint(text))) return;
    orNothing(() => record(path, fingerprint(text), true));
    warn(text);
  };
}

function answersPath({ dataDir, grantsDir }: Paths, isHome: boolean): string {
  return join(isHome ? dataDir : grantsDir, "answers");
}

/** Each line is a fingerprint, which starts with its version, and `yes` or `no`. The last one counts. */
function readAnswers(path: string): Map<string, boolean> {
  const lines = (orNothing(() => readTypedFile(path)) ?? "").matchAll(/^(1 \w+) (yes|no)$/gm);
  return new Map([...lines].map(([, print = "", said]) => [print, said === "yes"]));
}

function record(path: string, print: string, yes: boolean): void {
  makePrivateFolder(dirname(path));
  appendFileSync(path, `${print} ${yes ? "yes" : "no"}\n`, { mode: PRIVATE_FILE });
}
