// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how settings name a variable
import { expect, test } from "vitest";
import { chatReply, failureOf, resolved } from "./support.ts";

const corp = { baseUrl: "https://other.test/v1", apiKeyEnv: "${CORP_KEY}", headers: { "X-Token": "t ${GATE}" } };
const setup = { settings: { providers: { corp } }, model: "corp/m", contextWindow: 9000, answer: () => chatReply() };

test("a header takes its variable's value, which is then kept secret", async () => {
  const { ask, sent, keys } = await resolved({ ...setup, env: { CORP_KEY: "made-up-key", GATE: "made-up-token" } });
  await ask();
  expect(sent[0].headers).toMatchObject({ authorization: "Bearer made-up-key", "x-token": "t made-up-token" });
  expect(keys.variables).toContain("GATE");
  expect(keys.values()).toContain("made-up-token");
});

test("a header whose variable is not set is an error that names both", async () => {
  await expect(resolved(setup)).rejects.toThrow("providers.corp.headers.X-Token needs the environment variable GATE");
});

test("a value that no header can hold is refused without being shown", async () => {
  await expect(resolved({ ...setup, env: { GATE: "sec\u200bret" } })).rejects.toThrow(
    /^providers.corp.headers.X-Token has a character that cannot be sent.$/,
  );
});

test("the user's Anthropic betas are sent beside ours", async () => {
  const settings = { providers: { anthropic: { headers: { "Anthropic-Beta": "theirs" } } } };
  const { ask, sent } = await resolved({ settings, model: "anthropic" });
  await failureOf(ask());
  expect(sent[0].headers["anthropic-beta"]).toMatch(/^thinking-binding.*, theirs$/);
});
