import { basename } from "node:path";
import type { Word } from "./words.ts";

/** Programs whose second word says what they do, each with those of its global options that take a value. */
const SUBCOMMANDS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    git: "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
    npm: "-w -C --workspace --prefix --registry --loglevel --userconfig --cache",
    pnpm: "-C -F --dir --filter",
    yarn: "--cwd",
    bun: "--cwd --filter",
    cargo: "-C -Z --config --color",
    go: "-C",
    docker: "-H -c -l --host --context --config --log-level",
    podman: "-c --connection --url",
    kubectl: "-n -s --namespace --context --kubeconfig --cluster --server --user",
    helm: "-n --namespace --kube-context --kubeconfig",
    gh: "-R --repo",
    aws: "--profile --region --output --endpoint-url",
    uv: "--directory --project",
    poetry: "-C -P --directory --project",
    apt: "-o -t -c",
    "apt-get": "-o -t -c",
    ...Object.fromEntries(
      "pip pip3 pipenv gem bundle brew deno dotnet composer conda terraform twine systemctl gcloud mvn gradle mix"
        .split(" ")
        .map((name) => [name, ""]),
    ),
  }),
);

export function programOf(words: readonly Word[]): string {
  return basename(words[0]?.text ?? "");
}

export function hasSubcommands(program: string): boolean {
  return SUBCOMMANDS.has(program);
}

export function isOption({ text }: Word): boolean {
  return text.startsWith("-") && text !== "-";
}

/** Parts the leading options, with their values, from the rest. `valued` lists those that take a value. */
export function splitOptions(args: readonly Word[], valued: string): { options: Word[]; rest: Word[] } {
  const names = valued.split(" ");
  let end = 0;
  for (let word = args[end]; word && /^[-+]./s.test(word.text); word = args[end]) {
    const { text } = word;
    end++;
    if (text === "--") break;
    const takesValue = text.startsWith("--")
      ? names.some((name) => name.startsWith(text)) // a long option may be cut short
      : [...text.slice(1)].findIndex((letter) => names.includes(`-${letter}`)) === text.length - 2;
    if (takesValue) end++;
  }
  return { options: args.slice(0, end), rest: args.slice(end) };
}

/** The options between a program such as git and its subcommand. */
export function globalOptions(words: readonly Word[]): Word[] {
  const valued = SUBCOMMANDS.get(programOf(words));
  return valued === undefined ? [] : splitOptions(words.slice(1), valued).options;
}

/** `/usr/bin/git -C x push` as `git push`. */
export function essence(words: readonly Word[]): Word[] {
  return [{ text: programOf(words) }, ...words.slice(1 + globalOptions(words).length)];
}

/** The options among these words, with `-rf` as `-r` and `-f`, and `--mode=x` as `--mode` too. */
export function optionsIn(texts: readonly string[]): Set<string> {
  const end = texts.indexOf("--");
  const options = texts.slice(0, end < 0 ? undefined : end).flatMap((text) => {
    if (/^-[a-z]+$/i.test(text)) return [...text.slice(1)].map((letter) => `-${letter}`);
    return text.startsWith("-") ? [text, text.replace(/=.*/s, "")] : [];
  });
  return new Set(options);
}

/** The arguments that are neither options nor the values of those in `valued`. */
export function operandsOf(args: readonly Word[], valued = ""): Word[] {
  const names = valued.split(" ");
  const end = args.findIndex(({ text }) => text === "--");
  return args.filter((word, index) => {
    if (end >= 0 && index >= end) return index > end;
    const before = args[index - 1]?.text;
    return !isOption(word) && !(before && names.includes(before));
  });
}
