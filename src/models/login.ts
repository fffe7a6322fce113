// The stored ChatGPT sign-in. Every start reads it, to mask its tokens.
import { join } from "node:path";
import { smallText } from "../host/files.ts";
import type { Paths } from "../host/paths.ts";
import { objectOf, parseJson } from "../util/json.ts";

export const LOGIN_FORMAT = 1;

export type Tokens = { server: string; clientId: string; access: string; refresh: string; expiresAt: number };

/** `installation` names this machine to OpenAI, and outlasts a sign-out. */
export type Login = { installation: string; tokens?: Tokens };

export function loginFile({ dataDir }: Paths): string {
  return join(dataDir, "chatgpt.json");
}

/** A file that cannot be understood counts as no login, which signing in again mends. */
export function readLogin(paths: Paths): Login | undefined {
  const text = smallText(loginFile(paths));
  const { format, installation, tokens } = objectOf(text && parseJson(text));
  if (format !== LOGIN_FORMAT || typeof installation !== "string") return undefined;
  const { server, clientId, access, refresh } = objectOf(tokens);
  const isWhole = [server, clientId, access, refresh].every((field) => typeof field === "string");
  return { installation, tokens: isWhole ? (tokens as Tokens) : undefined };
}
