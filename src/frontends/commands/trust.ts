import type { Command } from "../cli/commands.ts";

export const trust: Command = { usage: "", run: () => Promise.reject(new Error("Not built yet.")) };
