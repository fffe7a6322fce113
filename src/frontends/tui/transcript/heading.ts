import { oneLine } from "../../../util/escape.ts";
import { clip, dotted, widthOf, wrap } from "../screen/layout.ts";
import { bold } from "../screen/style.ts";

const VERBS: Readonly<Record<string, string>> = {
  bash: "$",
  read_file: "Read",
  list_files: "List",
  search: "Search",
  write_file: "Write",
  edit_file: "Edit",
  apply_patch: "Patch",
  web_fetch: "Fetch",
  job: "Job",
  task: "Task",
  todo: "To do",
};
/** Tools that do several things, as in "wait for job 1" or "follow a redirect". */
const TITLED_BY_DEED = ["job", "web_fetch"];

/** Such as `Read src/a.ts` or `$ npm test`. */
export function callHeading(name: string, title = "", safe = (text: string): string => oneLine(text, 400)): string {
  const verb = Object.hasOwn(VERBS, name)
    ? String(VERBS[name])
    : oneLine(name.replace(/^mcp__/, "").replace("__", "/"), 60);
  if (title && TITLED_BY_DEED.includes(name))
    return safe(title).replace(/^\w+/, (deed) => bold(deed.charAt(0).toUpperCase() + deed.slice(1)));
  // A title has to stand alone, so most start with a word that the verb already says.
  const words = safe(title).split(" ");
  const synonyms = [verb, name, `${name}:`, name === "todo" ? "plan:" : name];
  const repeatsVerb = name !== "bash" && synonyms.some((word) => word.toLowerCase() === words[0]?.toLowerCase());
  return `${bold(verb)} ${words.slice(repeatsVerb ? 1 : 0).join(" ")}`.trimEnd();
}

/** The heading gives way to the facts. If that would leave too little of it, they get rows of their own. */
export function headed(mark: string, heading: string, facts: string, width: number): string[] {
  const room = width - 2 - (facts ? widthOf(facts) + 3 : 0);
  if (room >= Math.min(30, widthOf(heading))) return [`${mark} ${dotted([clip(heading, room), facts])}`];
  return [`${mark} ${clip(heading, width - 2)}`, ...wrap(facts, width)];
}
