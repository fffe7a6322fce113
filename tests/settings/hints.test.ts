import { expect, test } from "vitest";
import { loadFeatures } from "../../src/agent/project.ts";
import { settingsParser } from "../../src/settings/parse.ts";

const parseSettings = await settingsParser(await loadFeatures());

test.each([
  [{ providers: { corp: { baseURL: "x" } } }, 'Write it as "baseUrl".'],
  [{ providers: { corp: { models: { m: { context_window: 1 } } } } }, 'Write it as "contextWindow".'],
  [{ verify: { timeout: 5 } }, "The settings are: command, rounds, timeoutSeconds, prove."],
  [{ permissions: { block: [] } }, "The settings are: allow, ask, deny."],
])("a wrong key inside %j is told what fits there", (settings, hint) => {
  expect(() => parseSettings("config.jsonc", JSON.stringify(settings))).toThrow(hint);
});
