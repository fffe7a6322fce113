import { withVat } from "./tax.mjs";

export const label = (net) => `${withVat(net)} kr`;
