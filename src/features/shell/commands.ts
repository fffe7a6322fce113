import { addFolder } from "../../host/paths.ts";
import type { Job } from "../../host/shell.ts";
import type { ActionCommand, Ui } from "../../kernel/extension.ts";
import type { FeatureHost } from "../../kernel/feature.ts";
import { checkRules } from "../../permissions/rule-set.ts";
import { escapeControls, oneLine, withoutRedrawn } from "../../util/escape.ts";
import { listOf } from "../../util/json.ts";
import { titleOf } from "./command-text.ts";
import type { Grants } from "./grants.ts";

const JOB_LINES = 200;
const STOP_CHOICES = [
  { label: "No, leave it running", value: false },
  { label: "Yes", value: true },
];
const SCOPES = { folder: "this project", user: "all projects", project: "the project's own file" } as const;

export function shellCommands(host: FeatureHost, grants: Grants): ActionCommand[] {
  return [
    {
      name: "jobs",
      summary: "Read or stop a background command",
      takes: "[stop] [ID]",
      anytime: true,
      run: (argument, ui) => manageJobs(host, argument, ui),
    },
    {
      name: "permissions",
      summary: "List, add and remove allow rules",
      takes: "[allow|remove RULE]",
      anytime: true,
      run: (argument, ui) => permissions(host, grants, argument, ui),
    },
    {
      name: "add-dir",
      summary: "Let tools and commands write another folder",
      takes: "DIR",
      run(argument, ui) {
        if (!argument) throw new Error("Name the folder, as in /add-dir ../lib.");
        const folder = addFolder(host.paths, argument.replace(/^(["'])(.*)\1$/, "$2"));
        host.main.tell(`The user added ${folder}. Tools and commands may now read and write it.`, { keep: true });
        ui.say(`${folder} is open to tools and commands until you quit.`);
      },
    },
  ];
}

async function manageJobs({ shell }: FeatureHost, argument: string, ui: Ui): Promise<void> {
  const [isValid, stops, id] = /^(stop\b)?\s*(\d*)$/i.exec(argument) ?? [];
  if (isValid === undefined) throw new Error("Write /jobs, /jobs ID or /jobs stop ID.");
  const jobs = shell.jobs().filter((job) => id || !stops || job.running);
  if (jobs.length === 0) return ui.say("There are no background jobs.");
  const choices = jobs
    .toSorted((a, b) => Number(b.running) - Number(a.running) || b.id - a.id)
    .map((job) => ({ label: `${job.id}  ${stateOf(job)}  ${oneLine(job.command, 200)}`, value: job }));
  const title = stops ? "Stop which job?" : "Read which job?";
  const job = id ? jobs.find((one) => one.id === Number(id)) : await ui.pick(title, choices);
  if (id && !job) throw new Error(`There is no job ${id}. /jobs lists them.`);
  if (!job) return;
  if (!stops) showJob(job, ui);
  if (!job.running && stops) ui.say(`Job ${job.id} has ended already.`);
  if (!job.running || !(stops || (!id && (await ui.pick(`Stop job ${job.id}?`, STOP_CHOICES))))) return;
  await job.stop();
  ui.say(`Stopped job ${job.id}: ${titleOf(job.command)}`);
}

function showJob(job: Job, ui: Ui): void {
  const lines = escapeControls(withoutRedrawn(job.recent().trimEnd())).split("\n").slice(-JOB_LINES);
  ui.print((paint) => [
    `${paint("bold", `Job ${job.id}`)} · ${stateOf(job)} · ${oneLine(job.command, 200)}`,
    ...(lines.join("") ? lines.map((line) => `│ ${line}`) : [paint("dim", "It has printed nothing.")]),
  ]);
}

function stateOf({ running, stopped, exitCode }: Job): string {
  return running ? "running" : stopped ? "stopped" : `exit ${exitCode}`;
}

async function permissions(host: FeatureHost, grants: Grants, argument: string, ui: Ui): Promise<void> {
  const { policy, paths, save } = host;
  const [, verb, typed] = /^(allow|remove)\s+(.+)$/is.exec(argument) ?? [];
  if (argument && !typed) throw new Error("Write /permissions, /permissions allow RULE or /permissions remove RULE.");
  if (typed && verb?.toLowerCase() === "allow") {
    checkRules({ allow: [typed] }, [typed], () => {});
    await save("folder", ["permissions", "allow"], (saved) => [...new Set([...listOf(saved), typed])]);
    await policy.allow([typed]);
    return ui.say(`Always allowed in this project: ${typed}`);
  }

  const scopes = Object.keys(SCOPES) as (keyof typeof SCOPES)[];
  const saved = await Promise.all(scopes.map(async (scope) => (await host.read(scope)).permissions?.allow ?? []));
  const scopesOf = (rule: string): typeof scopes =>
    scopes.filter((_, at) => saved[at]?.some((one) => one.trim() === rule));
  const rules = [...new Set(policy.allowRules().map(({ text }) => text))];
  const choices = rules.map((rule) => {
    const detail =
      scopesOf(rule)
        .map((scope) => SCOPES[scope])
        .join(", ") || "this session";
    return { label: rule, detail, value: rule };
  });
  if (!typed) {
    const { ask = [], deny = [] } = host.settings.permissions ?? {};
    const lines = [
      ...choices.map(({ label, detail }) => `allow   ${label}  (${detail})`),
      ...ask.map((rule) => `ask     ${rule}`),
      ...deny.map((rule) => `deny    ${rule}`),
      ...paths.addedDirs.map((folder) => `folder  ${folder}`),
    ];
    ui.say(lines.join("\n") || "Nothing has been granted. Add a rule with /permissions allow RULE.");
  }
  const keep = { label: "Keep them all", value: undefined };
  const rule = typed ?? (rules.length > 0 ? await ui.pick("Remove an allow rule?", [keep, ...choices]) : undefined);
  if (rule === undefined) return;
  if (!rules.includes(rule)) throw new Error(`There is no allow rule ${rule}. /permissions lists them.`);
  for (const scope of scopesOf(rule).filter((one) => one !== "project")) {
    await save(scope, ["permissions", "allow"], (list) => listOf(list).filter((one) => String(one).trim() !== rule));
  }
  await policy.revoke(rule);
  grants.forget();
  const isShared = scopesOf(rule).includes("project");
  ui.say(`Removed ${rule}${isShared ? " until you quit. To remove it for good, edit .zencode/config.jsonc" : ""}.`);
}
