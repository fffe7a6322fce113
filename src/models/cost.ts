import type { Usage } from "../kernel/message.ts";

/** US dollars for a million tokens. A cache rate that is absent equals `input`. */
export interface Rates {
  input: number;
  cached?: number;
  cacheWrite?: number;
  output: number;
}

export interface Price extends Rates {
  /** In rising order. A prompt of more than `above` tokens puts the whole request at that tier's rates. */
  tiers?: readonly (Rates & { above: number })[];
}

export const FREE: Price = { input: 0, output: 0 };

/** Null when the price is unknown, or when the server did not say how many tokens it charged for. */
export function costOf(usage: Usage, price: Price | undefined): number | null {
  if (!price) return null;
  const rates = price.tiers?.findLast(({ above }) => usage.input > above) ?? price;
  const { input, cached = input, cacheWrite = input, output } = rates;
  if (usage.input + usage.output === 0 && input + output > 0) return null;
  const fresh = Math.max(0, usage.input - usage.cached - usage.cacheWrite);
  return (fresh * input + usage.cached * cached + usage.cacheWrite * cacheWrite + usage.output * output) / 1e6;
}
