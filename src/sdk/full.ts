// The same agent that `createAgent` returns, with the methods that only ZenCode's own front ends are promised.
export { type AgentStatus, type FullAgent, openAgent } from "../agent/agent.ts";
export type { AgentOptions } from "../agent/api.ts";
