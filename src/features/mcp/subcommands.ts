import type { Subcommand } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import type { Project } from "../../settings/load.ts";
import { ConfigError } from "../../util/errors.ts";
import { escapeControls } from "../../util/escape.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, oneOf, parseFlags } from "../../util/flags.ts";
import { addServer, checkServers, logIn, logOut, MCP_SCOPES, removeServer, showInBrowser } from "./manage.ts";
import { serverLines } from "./status-text.ts";

const FLAGS = {
  ...FOLDER_FLAGS,
  scope: { type: "string", short: "s" },
  transport: { type: "string", short: "t" },
  url: { type: "string" },
  env: { type: "string", short: "e", multiple: true },
  header: { type: "string", short: "H", multiple: true },
  "bearer-token-env-var": { type: "string" },
  "no-browser": { type: "boolean" },
  json: { type: "boolean" },
} as const;

type Values = ReturnType<typeof parseFlags<typeof FLAGS>>["values"];

export const mcp: Subcommand = {
  usage: `Usage:
  zencode mcp add NAME [-e KEY=VALUE]... -- COMMAND [ARG]...
  zencode mcp add --transport http NAME URL [-H "Name: value"]...
  zencode mcp list [--json]         start each trusted server, and say how it did
  zencode mcp remove NAME
  zencode mcp login NAME [--no-browser]
  zencode mcp logout NAME

  -s, --scope SCOPE   local (the default): for you, in this folder
                      project: in .mcp.json, for all who trust the folder
                      user: for you, everywhere
  -t, --transport T   stdio, http or sse
  --url URL           the same as --transport http with that address
  --bearer-token-env-var VAR   send that variable as the bearer token
  -C, --cwd DIR       the workspace

Write a secret as '\${VAR}', in single quotes, and it is read from the environment at each start.`,

  async run(args, program) {
    const { values, positionals } = parse(args);
    const [verb = "list", name, ...rest] = positionals;
    const open = (): Promise<Project> => program.openProject({ cwd: values.cwd, trust: values.trust });
    const scope = oneOf("--scope", values.scope, MCP_SCOPES);
    if (!["add", "list", "remove", "login", "logout"].includes(verb)) {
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

function parse(args: readonly string[]): { values: Values; positionals: string[] } {
  try {
    return parseFlags(args, FLAGS);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const hint = args.includes("add") ? "A server's own flags go after --. " : "";
    throw new ConfigError(error.message.replace("See zencode --help", `${hint}See zencode mcp --help`));
  }
}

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
  const type =
    oneOf("--transport", values.transport, ["stdio", "http", "sse"]) ??
    (isAddress || values.url !== undefined ? "http" : "stdio");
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
