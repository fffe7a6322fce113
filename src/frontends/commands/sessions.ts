import type { Command } from "../cli/commands.ts";

export const sessions: Command = { usage: "", run: () => Promise.reject(new Error("Not built yet.")) };
