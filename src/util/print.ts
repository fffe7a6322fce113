// All of the command's output goes through here, so that none is lost when it exits.

import { escapeControls } from "./escape.ts";

type StreamName = "stdout" | "stderr";
type Written = (error?: Error | null) => void;

/** Undefined in a program that uses the SDK, whose streams are its own. */
let watched: Partial<Record<StreamName, () => Promise<unknown>>> | undefined;

export const stdout = (): NodeJS.WriteStream => opened("stdout");
export const stderr = (): NodeJS.WriteStream => opened("stderr");

/** For a person. It cannot act on the terminal. */
export function print(text: string): void {
  stdout().write(`${escapeControls(text)}\n`);
}

/** The same, for what is not the command's result: progress, warnings and errors. */
export function printError(text: string): void {
  stderr().write(`${escapeControls(text)}\n`);
}

/** Gives a function that waits until all output has left the process, and resolves to the error if there was one. */
export function watchOutput(): (name: StreamName) => Promise<unknown> {
  watched = {};
  return async (name) => watched?.[name]?.();
}

/** For code that writes to the process's streams by itself. */
export function openOutput(): void {
  opened("stdout");
  opened("stderr");
}

/** Not sooner, since opening one takes 2 ms that a headless run's first request need not wait for. */
function opened(name: StreamName): NodeJS.WriteStream {
  if (watched) watched[name] ??= watch(process[name]);
  return process[name];
}

/**
 * Nothing simpler than counting the writes tells when they are over on Bun, where an empty write returns at once,
 * and `end` shuts a socket that the calling shell may still need.
 */
function watch(stream: NodeJS.WriteStream): () => Promise<unknown> {
  const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
  let pending = 0;
  let failure: unknown;
  let wake: (() => void) | undefined;
  function note(error: unknown): void {
    failure ??= error;
    if (failure || pending === 0) wake?.();
  }
  stream.on("error", note);
  stream.write = (...args: unknown[]): boolean => {
    const given = typeof args.at(-1) === "function" ? (args.pop() as Written) : undefined;
    const written: Written = (error) => {
      pending--;
      note(error);
      given?.(error);
    };
    pending++;
    return write(...args, written);
  };
  return () =>
    new Promise((done) => {
      wake = () => done(failure);
      note(undefined);
    });
}
