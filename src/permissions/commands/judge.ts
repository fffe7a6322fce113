import { hostRule, type PolicyContext, ruleObjection } from "../judge.ts";
import { canonicalHost, parseRule, REACHES, type Reach, type Rule } from "../rules.ts";
import { type Objection, question, refusal } from "../verdict.ts";
import { filesOf, gitLoss, judgeEnvWrites, judgeFiles, judgeRedirection } from "./files.ts";
import { hazardOf, PUSH } from "./hazards.ts";
import { allows, bareRule, catches, catchesText, suggest } from "./match.ts";
import { isLocalProgram, type Parsed, type Part, parseCommand } from "./parse.ts";
import { isOption, programOf, shown } from "./words.ts";

interface CommandCall {
  source: string;
  sandboxed: boolean;
  network: boolean;
}

/** What the mode and the sandbox demand of a command: that rules with this reach cover it, for this reason. */
type Demand = { reach: Reach; reason: string };

/** These cannot use the network or, given no file, do anything outside the sandbox that they could not do in it. */
const INCIDENTAL = /^(cd|pwd|echo|true|false|exit|sleep|cat|head|tail|wc|grep|tee|ls)$/;

export async function judgeCommand(
  context: PolicyContext,
  call: CommandCall,
  signal: AbortSignal,
): Promise<(Objection | undefined)[]> {
  const { mode, rules, paths } = context;
  const parsed = parseCommand(call.source, paths);
  const found = [...ruleObjections(context, call, parsed), ...judgeFiles(context, parsed, call.sandboxed)];
  if (mode === "yolo" || found.some((objection) => objection?.decision === "deny")) return found;
  if (mode === "plan") return found; // the sandbox is read-only
  if (call.sandboxed && /\.env/i.test(call.source)) found.push(...judgeEnvWrites(context, parsed));

  const demands = await demandsOn(context, call);
  const reach = demands.at(-1)?.reach ?? "sandboxed";
  const reaching = (needed: Reach): Rule[] =>
    rules.of("allow", "bash").filter((rule) => REACHES.indexOf(rule.reach) >= REACHES.indexOf(needed));
  if (reaching(reach).some(({ pattern }) => pattern === undefined)) return found;
  if (parsed.tooBig || (parsed.unclear && demands.length > 0)) {
    const reason = `No rule can vouch for this command: ${parsed.unclear}.`;
    return [...found, question([...demands.map((demand) => demand.reason), reason].join(" "), [bareRule(reach)])];
  }

  const judged = parsed.parts.filter(({ needsRule }) => needsRule);
  // Such as `> file`, which has no program for a rule to name.
  if (judged.length === 0) found.push(...demands.map(({ reason }) => question(reason, [bareRule(reach)])));
  const hasMainPart = judged.some((part) => !isIncidental(part, reach));
  for (const part of parsed.parts) {
    const excused = (needed: Reach): boolean => !part.needsRule || (hasMainPart && isIncidental(part, needed));
    const covered = (needed: Reach): boolean => reaching(needed).some((rule) => allows(rule, part));
    const unmet = demands.filter((one) => !excused(one.reach) && !covered(one.reach));
    const hazard =
      unmet.length > 0 || !covered("sandboxed")
        ? (gitLoss(context, part, call.sandboxed) ?? (await hazardOf(context, part, signal)))
        : undefined;
    if (unmet.length === 0 && !hazard) continue;
    const fits = (rule: string): boolean => allows(parseRule(rule), part);
    const { narrow, always } = suggest(part, unmet.at(-1)?.reach ?? "sandboxed", hazard !== undefined, fits);
    // A push is routine. What any other hazard destroys differs each time, so the next time is asked about too.
    const kept = always && (hazard === undefined || hazard === PUSH) ? [always] : undefined;
    for (const reason of [hazard, unmet.at(-1)?.reason]) if (reason) found.push(question(reason, [narrow], kept));
  }
  return [...found, ...parsed.redirections.flatMap((one) => judgeRedirection(context, one, call.sandboxed, reach))];
}

/** In order of reach. */
async function demandsOn(context: PolicyContext, { sandboxed, network }: CommandCall): Promise<Demand[]> {
  if (!sandboxed && !(await context.shell.sandbox()).available) {
    return [{ reach: "sandboxed", reason: "There is no sandbox here, so it would run with your full access." }];
  }
  const demands: Demand[] = [];
  if (context.mode === "ask") demands.push({ reach: "sandboxed", reason: "Ask mode asks before each command." });
  if (!sandboxed) {
    demands.push({ reach: "unsandboxed", reason: "It asks to run outside the sandbox, with your full access." });
  } else if (network && !hostRule(context, "allow", "*")) {
    demands.push({ reach: "network", reason: "It asks for the network." });
  }
  return demands;
}

/** The `cd` and `tail` of `cd app && npm install | tail -5` need no more reach than they always have. */
function isIncidental({ words }: Part, reach: Reach): boolean {
  const program = programOf(words);
  if (reach === "sandboxed" || isLocalProgram(words) || !INCIDENTAL.test(program)) return false;
  const namesNoFile = words.slice(1).every((word) => (isOption(word) || /^\d+$/.test(word.text)) && program !== "tee");
  return reach === "network" || program === "cd" || program === "echo" || (namesNoFile && program !== "grep");
}

function ruleObjections(
  context: PolicyContext,
  call: CommandCall,
  { parts, unclear, tooBig }: Parsed,
): (Objection | undefined)[] {
  const reach = !call.sandboxed ? "unsandboxed" : call.network ? "network" : "sandboxed";
  const applying = (list: "deny" | "ask"): Rule[] =>
    context.rules.of(list, "bash").filter((rule) => REACHES.indexOf(rule.reach) <= REACHES.indexOf(reach));
  const lists = { deny: applying("deny"), ask: applying("ask") };
  const found = [
    ruleObjection(context, "this command", (list) =>
      lists[list].find((rule) => rule.pattern === undefined || catchesText(rule, call.source)),
    ),
    ...parts.map((part) =>
      ruleObjection(context, shown(part.words), (list) =>
        lists[list].find((rule) => catches(rule, part) === "surely" || (list === "ask" && catches(rule, part))),
      ),
    ),
  ];

  const unchecked = tooBig ? [...context.rules.of("deny", "read"), ...context.rules.of("deny", "write")] : [];
  const doubted = lists.deny.find((rule) => unclear || parts.some((part) => catches(rule, part))) ?? unchecked[0];
  if (doubted) {
    const why = unclear ?? "some of its words are known only when it runs";
    found.push(refusal(`The deny rule ${doubted.text} may apply, since ${why}. Write the command out plainly.`));
  }
  if (unclear && lists.ask[0] && context.mode !== "yolo") {
    found.push(question(`The ask rule ${lists.ask[0].text} may apply, since ${unclear}.`));
  }
  if (reach === "sandboxed") return found;
  for (const host of new Set([...(call.network ? ["*"] : []), ...parts.flatMap(hostsIn)])) {
    found.push(ruleObjection(context, host === "*" ? "the network" : host, (list) => hostRule(context, list, host)));
  }
  return found;
}

function hostsIn({ words }: Part): string[] {
  const given = programOf(words) === "git" && words[1]?.text !== "commit" ? words : (filesOf(words).read ?? []);
  const urls = given.filter(({ text }) => /^[a-z+]+:\/\/\S+$/i.test(text) && URL.canParse(text));
  return urls.map(({ text }) => canonicalHost(new URL(text).hostname)).filter(Boolean);
}
