/** `title` is the start of the first prompt, and `updatedAt` is an ISO time. */
export type SessionInfo = { id: string; title: string; updatedAt: string; turns: number };

/** A turn that the conversation can be rewound to the start of. */
export type TurnInfo = { turn: number; title: string; at: string };

/** Estimated tokens in the next request, by kind. */
export type ContextUse = { system: number; tools: number; user: number; replies: number; results: number };
