import type { Env } from "../host/paths.ts";
import { ConfigError } from "../util/errors.ts";
import type { Provider } from "./presets.ts";

const REFERENCE = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;

/** The headers from settings, with each `${VAR}` filled in. */
export function headersOf({ name, headers }: Provider, env: Env): Provider["headers"] {
  const filled = (header: string, text: string): string =>
    text.replace(REFERENCE, (_, variable: string) => {
      const value = env[variable]?.trim();
      if (value) return value;
      throw new ConfigError(`providers.${name}.headers.${header} needs the environment variable ${variable}. Set it.`);
    });
  return headers && Object.fromEntries(Object.entries(headers).map(([header, text]) => [header, filled(header, text)]));
}

/** The credentials in headers: those written out, and the variables that hold the rest. */
export function headerSecrets(providers: readonly Provider[]): { values: string[]; variables: string[] } {
  const texts = providers
    .flatMap(({ headers }) => Object.entries(headers ?? {}))
    .flatMap(([header, text]) => (SECRET_HEADER.test(header) ? text.replace(/^(Bearer|Basic) /i, "") : []));
  return {
    values: texts.filter((text) => !text.includes("${")),
    variables: texts.flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, variable]) => variable ?? [])),
  };
}
