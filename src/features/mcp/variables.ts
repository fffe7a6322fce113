import { MASK, MIN_KEY_LENGTH } from "../../host/mask.ts";
import type { Env } from "../../host/paths.ts";

const REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;
const SECRET_NAME = /auth(?!or$|or_)|key|token|secret|passw|credential|cookie|(^|_)pat$/i;
const ADDRESS_WITH_PASSWORD = /^[^:/]+:\/\/[^/@:]*:[^/@]+@/;
/** Replacing anything shorter would garble a message and hide nothing. */
const MIN_HIDDEN_LENGTH = 4;

type Known = { value: string; shownAs: string; isSecret: boolean };

/** Fills in `${VAR}` and `${VAR:-default}` for one server, and remembers the values so as to keep them out of sight. */
export class Variables {
  readonly #env: Env;
  readonly #known: Known[] = [];

  constructor(env: Env) {
    this.#env = env;
  }

  /** `key` is the header or variable that the text is the value of. */
  expand(text: string, key = ""): string {
    const expanded = text.replace(REFERENCE, (_, name: string, fallback: string | undefined) => {
      const value = Object.hasOwn(this.#env, name) ? this.#env[name] : undefined;
      if (!value && fallback !== undefined) return fallback;
      if (value === undefined) throw new Error(`The environment variable ${name} is not set.`);
      const isSecret = SECRET_NAME.test(name) || SECRET_NAME.test(key) || ADDRESS_WITH_PASSWORD.test(value);
      this.#remember(value, `\${${name}}`, isSecret);
      return value;
    });
    if (SECRET_NAME.test(key)) this.addSecret(expanded.replace(/^(Bearer|Basic) /i, ""));
    return expanded;
  }

  addSecret(value: string): void {
    this.#remember(value, MASK, true);
  }

  /** For an error: every expanded value goes back to its `${NAME}`. */
  hideAll(text: string): string {
    return replaced(text, this.#known);
  }

  /** For a result, in which a value such as a folder's path must stay usable. */
  hideSecrets(text: string): string {
    return replaced(
      text,
      this.#known.filter(({ value, isSecret }) => isSecret && value.length >= MIN_KEY_LENGTH),
    );
  }

  #remember(given: string, shownAs: string, isSecret: boolean): void {
    const plain = given.trim().toWellFormed();
    if (plain.length < MIN_HIDDEN_LENGTH) return;
    for (const value of new Set([plain, encodeURIComponent(plain), JSON.stringify(plain).slice(1, -1)])) {
      const isNew = !this.#known.some((known) => known.value === value && known.isSecret === isSecret);
      if (isNew) this.#known.push({ value, shownAs, isSecret });
    }
    this.#known.sort((a, b) => b.value.length - a.value.length); // in case one holds another
  }
}

function replaced(text: string, known: readonly Known[]): string {
  return known.reduce((result, { value, shownAs }) => result.replaceAll(value, () => shownAs), text);
}
