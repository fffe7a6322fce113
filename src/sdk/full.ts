// The agent behind `createAgent`, with the methods that only ZenCode's own front ends have.
export { type AgentStatus, type FullAgent, openAgent } from "../agent/agent.ts";
export type { AgentOptions } from "../agent/api.ts";
