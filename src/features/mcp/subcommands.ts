import type { Subcommand } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, type Parsed } from "../../util/flags.ts";
import { addServer, checkServers, logIn, logOut, MCP_SCOPES, removeServer, showInBrowser } from "./manage.ts";
import { serverLines } from "./status-text.ts";

const VERBS = ["add", "list", "remove", "login", "logout"];

const FLAGS = {
  ...FOLDER_FLAGS,
  scope: { short: "s", value: "SCOPE", choices: MCP_SCOPES, help: "where it is kept" },
  transport: { short: "t", value: "T", choices: ["stdio", "http", "sse"], help: "how it is reached" },
  url: { value: "URL", help: "the same as --transport http with that address" },
  env: { short: "e", value: "KEY=VALUE", multiple: true, help: "a variable for a local server" },
  header: { short: "H", value: "HEADER", multiple: true, help: "a header for a remote server" },
  "bearer-token-env-var": { value: "VAR", help: "send that variable as the bearer token" },
  "no-browser": { help: "only print the address to log in at" },
  json: { help: "list as JSON" },
} as const;

type Values = Parsed<typeof FLAGS>["values"];

export const mcp: Subcommand<typeof FLAGS> = {
  takes: [
    "add NAME [-e KEY=VALUE]... -- COMMAND [ARG]...",
    'add --transport http NAME URL [-H "Name: value"]...',
    "list [--json]",
    "remove NAME",
    "login NAME [--no-browser]",
    "logout NAME",
  ],
  words: VERBS,
  about: `list starts each trusted server, and says how it did. The scope local, the default, is for you in this folder;
project is in .mcp.json, for all who trust the folder; user is for you everywhere.
Write a secret as '\${VAR}', in single quotes, and it is read from the environment at each start.`,
  flags: FLAGS,
  flagHint: "A server's own flags go after --.",
  async run({ values, positionals }, program) {
    const [verb = "list", name, ...rest] = positionals;
    const open = (): Promise<Project> => program.openProject({ cwd: values.cwd, trust: values.trust });
    const { scope } = values;
    if (!VERBS.includes(verb)) {
      throw new ConfigError(`There is no "zencode mcp ${verb}". Use add, list, remove, login or logout.`);
    }
    const extra = verb === "list" ? name : verb === "add" ? undefined : rest[0];
    if (extra !== undefined) throw new ConfigError(`"${extra}" is one word too many. See zencode mcp --help.`);
    if (verb === "list") return list(await open(), values);
    if (!name) throw new ConfigError(`Name the server, as in zencode mcp ${verb} NAME.`);

    if (verb === "add") {
      if (!/^[a-z\d][\w.-]{0,63}$/i.test(name)) {
        throw new ConfigError(`A server's name comes first, and has up to 64 letters, digits, dots, _ and -.`);
      }
      const { path, needsTrust } = await addServer(open, scope ?? "local", name, entryFrom(values, rest));
      print(
        `Added ${name} to ${path}.`,
        needsTrust ? "Run zencode trust to let it start." : "Check it with zencode mcp list.",
      );
    } else if (verb === "remove") {
      print(`Removed ${name} from ${(await removeServer(open, name, scope)).join(" and ")}.`);
    } else if (verb === "logout") {
      print((await logOut(await open(), name)) ? `Logged out of ${name}.` : `There was no login to ${name}.`);
    } else {
      const project = await open();
      const visit = (url: string): void => {
        print(`To log in to ${name}, open this in a browser on this machine:`, url);
        if (!values["no-browser"]) showInBrowser(project, url);
      };
      const status = await logIn(project, name, { visit });
      print(...serverLines(status));
      if (status.state !== "ready") return EXIT.failed;
    }
    return EXIT.done;
  },
};

async function list(project: Project, { json }: Values): Promise<number> {
  const { servers, warnings } = await checkServers(project);
  for (const warning of warnings) process.stderr.write(`${escapeControls(warning)}\n`);
  if (json) print(JSON.stringify(servers));
  else if (servers.length === 0) print("No MCP servers are configured. Add one with zencode mcp add NAME -- COMMAND.");
  else print(...servers.flatMap(serverLines));
  return EXIT.done;
}

function entryFrom(values: Values, typed: readonly string[]): JsonObject {
  // As in Claude Code, one -e may be followed by several pairs.
  const pairs = values.env
    ? Math.max(
        0,
        typed.findIndex((word) => !/^\w+=/.test(word)),
      )
    : 0;
  const [env, words] = [[...(values.env ?? []), ...typed.slice(0, pairs)], typed.slice(pairs)];
  const [first, ...args] = values.url === undefined ? words : [values.url, ...words];
  if (!first) throw new ConfigError("Give a command after --, or a URL. See zencode mcp --help.");
  const isAddress = /^https?:\/\//i.test(first);
  const type = values.transport ?? (isAddress || values.url !== undefined ? "http" : "stdio");
  const token = values["bearer-token-env-var"];
  const headers = [...(values.header ?? []), ...(token ? [`Authorization: Bearer \${${token}}`] : [])];
  if (type === "stdio") {
    if (headers.length > 0 || isAddress) throw new ConfigError("Addresses and headers are for --transport http.");
    return { type, command: first, args, env: tableOf(env, /^(\w+)=(.*)$/s, "--env takes KEY=VALUE.") };
  }
  if (values.env) throw new ConfigError("--env is for a local server. A remote one takes --header.");
  if (args.length > 0 || !(first.includes("${") || (isAddress && URL.canParse(first)))) {
    throw new ConfigError("A remote server takes one address, starting with http:// or https://.");
  }
  return { type, url: first, headers: tableOf(headers, /^([\w-]+) *: *(.*)$/, '--header takes "Name: value".') };
}

/** The complaint does not quote the pair, which may be a secret. */
function tableOf(pairs: readonly string[], form: RegExp, complaint: string): JsonObject | undefined {
  const entries = pairs.map((pair) => {
    const [, name, value] = form.exec(pair) ?? [];
    if (name === undefined) throw new ConfigError(complaint);
    return [name, value];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function print(...lines: string[]): void {
  process.stdout.write(`${escapeControls(lines.join("\n"))}\n`);
}
