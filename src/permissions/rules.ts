export type RuleKind = "bash" | "read" | "write" | "network" | "port" | "secret" | "mcp" | "tool";

/** How far a command reaches. Each includes those before it. */
export const REACHES = ["sandboxed", "network", "unsandboxed"] as const;
export type Reach = (typeof REACHES)[number];

export interface Rule {
  /** As it was written. */
  text: string;
  kind: RuleKind;
  /** Absent when the rule is for everything of its kind. */
  pattern?: string;
  reach: Reach;
  /** Spelled as in Claude Code, where `/x` starts at the project, and fetching pages is not the whole network. */
  foreign: boolean;
}

const KINDS: ReadonlyMap<string, RuleKind> = new Map(
  Object.entries({
    bash: ["bash"],
    read: ["read", "read_file", "list_files", "search", "glob", "grep", "ls"],
    write: ["write", "write_file", "edit_file", "apply_patch", "edit", "multiedit", "notebookedit"],
    network: ["network", "web_fetch", "webfetch"],
    port: ["port"],
    secret: ["secret"],
    mcp: ["mcp"],
    tool: ["tool"],
  }).flatMap(([kind, names]) => names.map((name) => [name, kind as RuleKind])),
);

const MAX_LENGTH = 8192;
const SHAPE = /^(\w+)(?:\+(network|unsandboxed))?\s*(?:\((.*)\))?$/i;
const QUOTED = /'[^']*'|"[^"]*"|\\./g;

/** The kind of rule that a name stands for, be it that of a kind or of a tool. */
export function kindNamed(name: string): RuleKind | undefined {
  return KINDS.get(name.toLowerCase());
}

/** Throws an error that says what is wrong with the rule. */
export function parseRule(written: string): Rule {
  const text = written.trim().replace(/^mcp__([^(]+?)(?:__([^(]+))?$/i, (_, server, tool) => {
    return `mcp(${server}/${tool ?? "*"})`;
  });
  if (/^web_?search$/i.test(text)) return { ...parseRule("tool(web_search)"), text };
  if (text.length > MAX_LENGTH) throw new Error(`it is longer than ${MAX_LENGTH} characters`);
  const [, name, reach, inside] = SHAPE.exec(text) ?? [];
  if (name === undefined) throw new Error("a rule is one line, such as bash(git commit *) or write(src/**)");
  const kind = kindNamed(name);
  if (!kind) throw new Error("a rule starts with bash, read, write, network, port, secret, mcp or tool");
  if (reach && kind !== "bash") throw new Error(`only a bash rule takes +${reach}`);
  if (inside?.trim() === "") throw new Error("there is nothing between its brackets");
  return {
    text: written.trim(),
    kind,
    pattern: inside === undefined ? undefined : patternOf(kind, inside.trim()),
    reach: REACHES.find((known) => known === reach?.toLowerCase()) ?? "sandboxed",
    foreign: kind === "network" ? name.toLowerCase() !== kind : /^[A-Z]/.test(name),
  };
}

function patternOf(kind: RuleKind, pattern: string): string | undefined {
  // Two rules in one string would otherwise be one that matches nothing.
  if (/^[^(]*\)[\s,]+\w+\(/.test(pattern.replace(QUOTED, ""))) throw new Error("it is two rules, so give them apart");
  if (kind === "read" || kind === "write") {
    if (pattern.startsWith("!")) throw new Error('a path cannot be negated with "!"');
    if (/(?<!\\)\{.*,.*\}/.test(pattern)) throw new Error("braces are not expanded, so give a rule for each path");
    return pattern;
  }
  if (kind === "bash") {
    if (/['"]/.test(pattern.replace(QUOTED, ""))) throw new Error("a quote in it is not closed");
    if (/^[^(]*\)/.test(pattern.replace(QUOTED, ""))) throw new Error("its brackets do not match");
    const command = pattern.replace(/\s*:\*$/, " *").trim();
    return command === "*" ? undefined : command;
  }
  const name = kind === "network" ? hostPattern(pattern) : pattern;
  if (name === "*") return undefined;
  if (kind === "port" && !(/^[1-9]\d*$/.test(name) && Number(name) <= 65_535)) {
    throw new Error("it takes one number from 1 to 65535, or *");
  }
  if (kind === "secret") return name.replace(/^\.\//, "");
  if (/[()]/.test(name)) throw new Error("its brackets do not match");
  return kind === "mcp" && !name.includes("/") ? `${name}/*` : name;
}

function hostPattern(pattern: string): string {
  const host = pattern.replace(/^domain:\s*/i, "");
  if (/[/\s,@]/.test(host) || /^[^:]*:\d*$|\]:/.test(host)) {
    throw new Error("it takes one host, with no scheme, port or path, such as network(*.example.com)");
  }
  return canonicalHost(host);
}

/** One spelling for each host: lower case, ASCII, no last dot, and addresses in their shortest form. */
export function canonicalHost(host: string): string {
  const url = `http://${/^[^[]*:.*:/.test(host) ? `[${host}]` : host}`;
  return (!host.includes("*") && URL.canParse(url) ? new URL(url).hostname : host.toLowerCase()).replace(/\.$/, "");
}

/** Whether a command pattern spans more than one simple command, as `curl * | sh` does. */
export function isCompound({ kind, pattern }: Rule): boolean {
  return kind === "bash" && /[|;&<>]/.test(pattern?.replace(QUOTED, "") ?? "");
}
