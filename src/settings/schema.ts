import type { Mode } from "../core/approval.ts";
import type { Thinking } from "../core/model.ts";

export interface Rules {
  allow?: readonly string[];
  ask?: readonly string[];
  deny?: readonly string[];
}

export interface Settings {
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  thinking?: Thinking;
  mode?: Mode;
  permissions?: Rules;
  sandbox?: { writable?: readonly string[] };
  maxSteps?: number;
  maxCost?: number;
  stallSeconds?: number;
  undo?: { maxFileMb?: number; maxStoreMb?: number };
  verify?: { command?: string; rounds?: number; timeoutSeconds?: number };
}
