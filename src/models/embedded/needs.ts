import type { Paths } from "../../host/paths.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Thinking } from "../../kernel/model.ts";
import type { Keys } from "../keys.ts";

export interface EmbeddedNeeds {
  paths: Paths;
  keys: Keys;
  contextWindow?: number;
  thinking?: Thinking;
  emit(progress: Progress): void;
}
