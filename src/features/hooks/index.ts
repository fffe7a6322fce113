import type { Feature } from "../../kernel/feature.ts";
import { type Finding, inventory } from "../../settings/findings.ts";
import type { Project } from "../../settings/load.ts";
import type { Settings } from "../../settings/schema.ts";

export default {
  open: async (host) => (hasAny(host.settings) ? (await import("./events.ts")).openHooks(host) : {}),
  settings: () => import("./settings.ts"),
  doctor: { Hooks: checkHooks },
} satisfies Feature;

function hasAny({ hooks = {} }: Settings): boolean {
  return Object.values(hooks).some((groups) => groups.length > 0);
}

async function checkHooks({ settings, guarded, offers }: Project): Promise<Finding[]> {
  const { hooks, faults, unsupported } = (await import("./hook.ts")).hooksIn(settings);
  const events = hooks.map(({ event }) => event);
  const counts = [...new Set(events)].map((event) => `${event} (${events.filter((one) => one === event).length})`);
  const areWaiting = [guarded, ...offers.map((offer) => offer.settings)].some(hasAny);
  const hint = areWaiting ? "those that were found wait for zencode trust" : 'they go under "hooks" in settings';
  return inventory(counts, [...faults, ...unsupported], hint);
}
