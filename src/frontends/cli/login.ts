// `zencode login` and `zencode logout`.

import { createInterface } from "node:readline";
import type { Subcommand } from "../../kernel/feature.ts";
import type { Provider } from "../../models/providers.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS } from "../../util/flags.ts";
import { print } from "../../util/print.ts";
import { type Models, openModels } from "../models.ts";

const SIGN_INS = ["chatgpt", "openrouter"];
const FLAGS = { ...FOLDER_FLAGS, "no-browser": { help: "only print the address to sign in at" } } as const;

export const login: Subcommand<typeof FLAGS> = {
  takes: ["chatgpt", "openrouter", "PROVIDER [< KEY_FILE]"],
  words: SIGN_INS,
  about: `Signs in to ChatGPT or OpenRouter in a browser. For any other provider, it reads a key from stdin, checks it and
stores it. The provider becomes the default unless your settings name a model.`,
  flags: FLAGS,
  async run({ values, positionals }) {
    const models = await openModels(values);
    const provider = named(models, "login", positionals);
    const { name, label, loginUrl, defaultModel } = provider;
    const visit = (url: string): void => {
      print(`To sign in to ${label}, open this in a browser:\n\n${url}\n`);
      print(
        "If that browser is on another machine, it ends at a page that does not load. Paste that page's address here.",
      );
      if (!values["no-browser"]) models.showInBrowser(url);
    };
    // When stdin ends, the browser may still come.
    const paste = async (signal: AbortSignal): Promise<string> => (await readLine({ signal })) ?? new Promise(() => {});
    const { path, overriddenBy } = await (loginUrl
      ? models.signIn(name, { visit, paste, signal: new AbortController().signal })
      : storeKey(models, provider));
    print(`Your ${label} ${loginUrl ? "sign-in" : "key"} is stored in ${path}, which only you can read.`);
    if (overriddenBy) print(`The key from ${overriddenBy} comes first, so that one is used.`);
    if (defaultModel && !models.project.settings.model) {
      await models.remember({ model: `${name}/${defaultModel}` });
      print(`${name}/${defaultModel} is now the default model.`);
    } else print(`To use it, give --model ${name}, or choose it with /model.`);
    return EXIT.done;
  },
};

export const logout: Subcommand<typeof FOLDER_FLAGS> = {
  takes: ["PROVIDER"],
  words: SIGN_INS,
  about: "Removes a provider's sign-in or stored key from this machine. To revoke it too, use the provider's own site.",
  flags: FOLDER_FLAGS,
  async run({ values, positionals }) {
    const models = await openModels(values);
    const provider = named(models, "logout", positionals);
    print(
      (await models.forget(provider.name))
        ? `Logged out of ${provider.name}.`
        : `Nothing was stored for ${provider.name}.`,
    );
    const left = models.keys.find(provider);
    if (left) print(`It still has a key from ${left.source}.`);
    return EXIT.done;
  },
};

/** The complaint quotes nothing, since a key may have been typed here. */
function named({ providers }: Models, verb: string, [typed, extra]: readonly string[]): Provider {
  const provider = providers.find(({ name }) => name.toLowerCase() === typed?.toLowerCase());
  if (provider && extra === undefined) return provider;
  throw new ConfigError(`Name one provider, as in zencode ${verb} chatgpt. zencode models lists them.`);
}

async function storeKey(models: Models, { name, label, keyPage }: Provider): ReturnType<Models["storeKey"]> {
  const terminal = process.stdin.isTTY;
  const typed = readLine({ terminal });
  if (terminal) print(`Paste your ${label} key${keyPage ? `, from ${keyPage}` : ""}. It is not shown.`);
  const key = (await typed) ?? "";
  const { status, message } = await models.checkKey(name, key);
  if (status === "refused") throw new ConfigError(message);
  print(message);
  return models.storeKey(name, key);
}

/** The first line that is not empty. With `terminal`, nothing that is typed is shown. */
async function readLine(options: { terminal?: boolean; signal?: AbortSignal }): Promise<string | undefined> {
  const lines = createInterface({ input: process.stdin, ...options });
  try {
    for await (const line of lines) if (line.trim()) return line;
    return undefined;
  } finally {
    lines.close();
  }
}
