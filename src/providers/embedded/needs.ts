import type { Progress } from "../../core/event.ts";
import type { Thinking } from "../../core/model.ts";
import type { Place } from "../../host/place.ts";
import type { Keys } from "../keys.ts";

export interface EmbeddedNeeds {
  place: Place;
  keys: Keys;
  contextWindow?: number;
  thinking?: Thinking;
  emit(progress: Progress): void;
}
