import { parseTrip } from "./parse.mjs";
import { totals } from "./totals.mjs";

export const report = (text) => totals(text.split("\n").filter(Boolean).map(parseTrip));
