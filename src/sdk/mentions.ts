// Apart from full.ts, so that the terminal can draw its prompt before the agent is loaded.
export { mentionsIn } from "../util/mentions.ts";
