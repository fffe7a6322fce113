import type { Place } from "../../host/place.ts";
import type { Progress } from "../../kernel/event.ts";
import type { Thinking } from "../../kernel/model.ts";
import type { Keys } from "../keys.ts";

export interface EmbeddedNeeds {
  place: Place;
  keys: Keys;
  contextWindow?: number;
  thinking?: Thinking;
  emit(progress: Progress): void;
}
