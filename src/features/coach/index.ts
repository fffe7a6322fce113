import { type Feature, type FeatureHost, type FeatureLoop, type FeatureParts, perLoop } from "../../kernel/feature.ts";
import type { Coach } from "./coach.ts";

export default { open: openCoach } satisfies Feature;

/** Leads a model that was not trained to take several steps with tools. For any other, it loads nothing. */
function openCoach(host: FeatureHost): FeatureParts {
  const load = perLoop(async (loop) => new (await import("./coach.ts")).Coach(host, loop));
  const coachOf = (loop: FeatureLoop): Promise<Coach> | undefined =>
    loop.model().callsInText ? load(loop) : undefined;
  return {
    answer: (next) => async (prompt, signal) => {
      const reply = await next(prompt, signal);
      return (await coachOf(host.main))?.finish(reply, next, signal) ?? reply;
    },
    ask: (loop) => (next) => async (_, signal) =>
      (await (await coachOf(loop))?.step(signal)) ?? next(undefined, signal),
    call: (loop) => (next) => async (call, signal) =>
      (await coachOf(loop))?.call(call, next, signal) ?? next(call, signal),
  };
}
