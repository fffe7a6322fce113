import { withVat } from "./tax.mjs";

export const invoice = (lines) => lines.reduce((sum, net) => sum + withVat(net), 0);
