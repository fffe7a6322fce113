import { calc } from "./tax.mjs";

export const invoice = (lines) => lines.reduce((sum, net) => sum + calc(net), 0);
