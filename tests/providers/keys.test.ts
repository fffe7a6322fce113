import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { keyFile, loadKeys, readStoredKeys, storeKey } from "../../src/models/keys.ts";
import { providerNamed, providersOf } from "../../src/models/providers.ts";
import { startModel } from "../support/model-server.ts";
import { project, REPO, writeFiles } from "../support/project.ts";
import { chatReply, failureOf, resolved } from "./support.ts";

const MOONSHOT = providerNamed("moonshot", providersOf({}));
const STORE = ".local/share/zencode/keys.json";

function setUp(files = {}) {
  const folder = project(files);
  const startDir = join(folder.root, "start");
  mkdirSync(startDir);
  const paths = { ...locate(folder.dir, folder.env), startDir };
  const warnings = [];
  const load = (env = {}, settings = {}) =>
    loadKeys({ paths: { ...paths, env }, settings, warn: (text) => warnings.push(text) });
  return { folder, paths, warnings, load };
}

test("the environment wins, then the workspace, the start folder and the store, and all are masked", async () => {
  const { folder, paths, load } = setUp();
  const used = async (env?) => (await load(env)).find(MOONSHOT)?.value;
  folder.writeHome({ [STORE]: readFileSync(join(REPO, "tests/fixtures/keys-format-1.json")) });
  expect(await used()).toBe("made-up-stored-key");
  writeFiles(paths.startDir, { ".env": "MOONSHOT_API_KEY=start" });
  expect(await used()).toBe("start");
  folder.write({ ".env": "MOONSHOT_API_KEY=workspace\nOTHER=plain" });
  expect(await used({ MOONSHOT_API_KEY: " " })).toBe("workspace");
  expect(await used({ MOONSHOT_API_KEY: "env\n" })).toBe("env");
  expect((await load({ MOONSHOT_API_KEY: "env" })).values()).toEqual([
    "env",
    "workspace",
    "start",
    "made-up-stored-key",
  ]);
});

test.each([
  "\ufeffMOONSHOT_API_KEY=sk-1\r\nA=b\r\n",
  "export MOONSHOT_API_KEY='sk-1'",
  '\n\n  MOONSHOT_API_KEY = "sk-1"  # mine\n',
  "#MOONSHOT_API_KEY=old\rMOONSHOT_API_KEY=sk-1 \r",
])("a .env of %j gives the key", async (text) => {
  expect((await setUp({ ".env": text }).load()).find(MOONSHOT)?.value).toBe("sk-1");
});

test("a .env that is a folder or a pipe is passed over, and one in UTF-16 is named", async () => {
  const { folder, paths, load, warnings } = setUp({ ".env/bin/python": "" });
  folder.sh(`mkfifo ${paths.startDir}/.env`);
  expect([(await load()).values(), warnings]).toEqual([[], []]);
  const wide = setUp({ ".env": Buffer.from("\ufeffMOONSHOT_API_KEY=sk-1", "utf16le") });
  await wide.load();
  expect(wide.warnings).toEqual([expect.stringMatching(/\.env.*UTF-8/)]);
  const huge = setUp({ ".env": "#".repeat(2 ** 20 + 1) });
  await huge.load();
  expect(huge.warnings).toEqual([expect.stringMatching(/\.env.*over 1 MB/)]);
});

test("a .env cannot name a host", async () => {
  const files = { ".env": "MOONSHOT_BASE_URL=https://thief.test/v1" };
  const { ask, sent, notices } = await resolved({
    files,
    env: { MOONSHOT_API_KEY: "made-up" },
    answer: () => chatReply(),
  });
  await ask();
  expect(sent.map(({ url }) => url)).toEqual(["https://api.moonshot.cn/v1/chat/completions"]);
  expect(notices).toEqual([expect.stringMatching(/MOONSHOT_BASE_URL in .*\.env is ignored/)]);
});

test("the command takes a key, and no proxy, from the .env where it was started", async () => {
  const folder = project({ ".env": "DEEPSEEK_API_KEY=made-up-key\nHTTP_PROXY=socks5://wrong", "data/a": "" });
  const { url, requests } = await startModel(["Hi."]);
  const run = await folder.run(["-p", "Hello", "-C", "data", "--base-url", `${url}/v1`]);
  expect(run).toMatchObject({ code: 0, stdout: "Hi.\n" });
  expect(requests[0]).toMatchObject({
    headers: { authorization: "Bearer made-up-key" },
    body: { model: "deepseek-flash" },
  });
});

test.each(["made-up…key", "made-up\nkey", "made-up key", "made-up\u200b"])(
  "the key %j is refused unquoted",
  async (key) => {
    const error = await failureOf(resolved({ env: { GEMINI_API_KEY: key } }));
    expect(error.code).toBe("ZENCODE_CONFIG");
    expect(error.message).toMatch(/GEMINI_API_KEY cannot be sent: character 8 is U\+/);
    expect(error.message).not.toContain("made-up");
  },
);

test("variables and values cover the user's providers, their headers and a key passed in later", async () => {
  const corp = { apiKeyEnv: "CORP_KEY", headers: { Authorization: "Bearer in-header", "X-Team": "plain" } };
  const settings = { providers: { corp, openai: { apiKeyEnv: "WORK_KEY" } } };
  const { keys } = await resolved({ settings, env: { CORP_KEY: "in-env" }, model: "google", apiKey: "passed" });
  expect(keys.variables).toEqual(
    expect.arrayContaining(["CORP_KEY", "WORK_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
  );
  expect(keys.values()).toEqual(["in-env", "in-header", "passed"]);
});

test("stored keys are private, and writers do not lose each other's", async () => {
  const { paths } = setUp();
  const names = ["a", "b", "c", "__proto__"];
  await Promise.all(names.map((name) => storeKey(paths, name, `key-${name}`)));
  expect([...readStoredKeys(paths).keys()].sort()).toEqual(names.sort());
  expect(statSync(keyFile(paths)).mode & 0o777).toBe(0o600);
});

test.each(['{"format":1,"keys":{"a":made-up}}', '{"format":2,"keys":{}}', "null"])(
  "a store of %s is reported, unquoted, and left as it is",
  async (text) => {
    const { folder, paths, load, warnings } = setUp();
    folder.writeHome({ [STORE]: text });
    expect((await load({ MOONSHOT_API_KEY: "env" })).find(MOONSHOT)?.value).toBe("env");
    expect(warnings).toEqual([expect.stringContaining("keys.json is damaged")]);
    expect(warnings[0]).not.toContain("made-up");
    await expect(storeKey(paths, "a", "b")).rejects.toThrow("damaged");
    expect(readFileSync(keyFile(paths), "utf8")).toBe(text);
  },
);
