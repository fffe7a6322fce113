import type { Command } from "../cli/commands.ts";

export const diff: Command = { usage: "", run: () => Promise.reject(new Error("Not built yet.")) };

export const undo: Command = { usage: "", run: () => Promise.reject(new Error("Not built yet.")) };

export const redo: Command = { usage: "", run: () => Promise.reject(new Error("Not built yet.")) };
