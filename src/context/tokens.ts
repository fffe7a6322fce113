import type { ContextUse } from "../core/session-info.ts";
import type { Session } from "../session/session.ts";

/** What the next request holds. A front end may call this on every draw. */
export function contextUse(_session: Session): ContextUse {
  return { system: 0, tools: 0, user: 0, replies: 0, results: 0 };
}
