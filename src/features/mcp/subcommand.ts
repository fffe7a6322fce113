import { join } from "node:path";
import type { Subcommand } from "../../kernel/feature.ts";
import type { JsonObject } from "../../kernel/message.ts";
import { type Project, readSettingsText, type Scope } from "../../settings/load.ts";
import { saveKey, type Update } from "../../settings/save.ts";
import { grantTrust } from "../../settings/trust.ts";
import { ConfigError } from "../../util/errors.ts";
import { EXIT } from "../../util/exit.ts";
import { FOLDER_FLAGS, type Parsed } from "../../util/flags.ts";
import { print, printError } from "../../util/print.ts";
import { parseMcpFile } from "./settings.ts";
import { checkServers, serverLines, serverNamed, showInBrowser, statusOf, withServers } from "./status.ts";

/** As Claude Code names them: for you in this folder, for all who share the project, and for you everywhere. */
const SCOPES = ["local", "project", "user"] as const;
/** A new server goes in the first. */
const FILES = { local: ["folder"], project: [".mcp.json", "project"], user: ["user"] } as const;
const VERBS = ["add", "list", "remove", "login", "logout"];

const FLAGS = {
  ...FOLDER_FLAGS,
  scope: { short: "s", value: "SCOPE", choices: SCOPES, help: "where it is kept" },
  transport: { short: "t", value: "T", choices: ["stdio", "http", "sse"], help: "how it is reached" },
  url: { value: "URL", help: "the same as --transport http with that address" },
  env: { short: "e", value: "KEY=VALUE", multiple: true, help: "a variable for a local server" },
  header: { short: "H", value: "HEADER", multiple: true, help: "a header for a remote server" },
  "bearer-token-env-var": { value: "VAR", help: "send that variable as the bearer token" },
  "no-browser": { help: "only print the address to log in at" },
  json: { help: "list as JSON" },
} as const;

type McpScope = (typeof SCOPES)[number];
type File = Scope | ".mcp.json";
type Values = Parsed<typeof FLAGS>["values"];
/** Reads the settings as they are now. */
type Open = () => Promise<Project>;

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
    const open: Open = () => program.openProject({ cwd: values.cwd, trust: values.trust });
    const { scope } = values;
    if (!VERBS.includes(verb)) {
      throw new ConfigError(`There is no "zencode mcp ${verb}". Use add, list, remove, login or logout.`);
    }
    const extra = verb === "list" ? name : verb === "add" ? undefined : rest[0];
    if (extra !== undefined) throw new ConfigError(`"${extra}" is one word too many. See zencode mcp --help.`);
    if (verb === "list") return list(await open(), values);
    if (!name) throw new ConfigError(`Name the server, as in zencode mcp ${verb} NAME.`);
    if (verb === "add" && !/^[a-z\d][\w.-]{0,63}$/i.test(name)) {
      throw new ConfigError("A server's name comes first, and has up to 64 letters, digits, dots, _ and -.");
    }
    if (verb === "add") return add(open, scope ?? "local", name, entryFrom(values, rest));
    if (verb === "remove") return remove(open, scope, name);
    return (verb === "login" ? logIn : logOut)(await open(), name, values);
  },
};

async function list(project: Project, { json }: Values): Promise<number> {
  const servers = await checkServers(project);
  project.warnings.forEach(printError);
  if (json) print(JSON.stringify(servers));
  else if (servers.length === 0) print("No MCP servers are configured. Add one with zencode mcp add NAME -- COMMAND.");
  else servers.flatMap(serverLines).forEach(print);
  return EXIT.done;
}

function logIn(project: Project, name: string, values: Values): Promise<number> {
  return withServers(project, async (servers) => {
    const server = serverNamed(servers, name);
    await server.logIn((url) => {
      print(`To log in to ${name}, open this in a browser on this machine:\n${url}`);
      if (!values["no-browser"]) showInBrowser(project, url);
    });
    serverLines(statusOf(server)).forEach(print);
    return server.state === "ready" ? EXIT.done : EXIT.failed;
  });
}

async function logOut(project: Project, name: string): Promise<number> {
  const hadLogin = await withServers(project, async (servers) => serverNamed(servers, name).credentials().logOut());
  print(hadLogin ? `Logged out of ${name}.` : `There was no login to ${name}.`);
  return EXIT.done;
}

async function add(open: Open, scope: McpScope, name: string, entry: JsonObject): Promise<number> {
  const path = await save(open, FILES[scope][0], name, (current) => {
    if (current === undefined) return entry;
    throw new ConfigError(`There is already a server "${name}" in the ${scope} scope. Remove it first.`);
  });
  const needsTrust = scope === "project" && (await open()).trust !== "trusted";
  const advice = needsTrust ? "Run zencode trust to let it start." : "Check it with zencode mcp list.";
  print(`Added ${name} to ${path}.\n${advice}`);
  return EXIT.done;
}

/** Without a scope, the server must be in only one. */
async function remove(open: Open, scope: McpScope | undefined, name: string): Promise<number> {
  const project = await open();
  const path = join(project.paths.workspace, ".mcp.json");
  const holders: { scope: McpScope; file: File }[] = [];
  for (const each of scope ? [scope] : SCOPES) {
    for (const file of FILES[each]) {
      const read = file === ".mcp.json" ? parseMcpFile(path, readSettingsText(path) ?? "") : await project.read(file);
      if (Object.hasOwn(read.mcpServers ?? {}, name)) holders.push({ scope: each, file });
    }
  }
  const scopes = [...new Set(holders.map((holder) => holder.scope))];
  if (scopes.length === 0) throw new ConfigError(`There is no MCP server "${name}"${scope ? " in that scope" : ""}.`);
  if (scopes.length > 1) throw new ConfigError(`"${name}" is in the scopes ${scopes.join(" and ")}. Give --scope.`);
  const saved: string[] = [];
  for (const { file } of holders) saved.push(await save(open, file, name, () => undefined));
  print(`Removed ${name} from ${saved.join(" and ")}.`);
  return EXIT.done;
}

/** Resolves to the file's path. A change that the user asked for by name does not make a trusted folder untrusted. */
async function save(open: Open, file: File, name: string, update: Update): Promise<string> {
  const project = await open();
  const { paths } = project;
  const keys = ["mcpServers", name];
  const path =
    file === ".mcp.json"
      ? await saveKey(paths, { path: join(paths.workspace, file), shared: true, parse: parseMcpFile }, keys, update)
      : await project.save(file, keys, update);
  if (project.trust === "trusted") grantTrust(paths, (await open()).guarded);
  return path;
}

function entryFrom(values: Values, typed: readonly string[]): JsonObject {
  // As in Claude Code, one -e may be followed by several pairs.
  const firstWord = typed.findIndex((word) => !/^\w+=/.test(word));
  const pairs = values.env && firstWord > 0 ? firstWord : 0;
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
