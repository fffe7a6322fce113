import { calc } from "./tax.mjs";

export const label = (net) => `${calc(net)} kr`;
