import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { locate } from "../../src/host/paths.ts";
import { defaultModel, sourceOf } from "../../src/models/embedded/choice.ts";
import { embeddedOffer, provide } from "../../src/models/embedded/provide.ts";
import { copyBuild, eventually, project, REPO } from "../support/project.ts";
import { serve, startHub } from "./hub.ts";
import { withRuntime } from "./runtime.ts";
import { answering, tinyModel } from "./tiny-model.ts";

const WEIGHTS = tinyModel(answering("Hello."));
const FILES = { "tiny-Q4_K_M.gguf": WEIGHTS };

function fetcher(env) {
  const p = project();
  const paths = locate(p.dir, { ...p.env, ...env });
  const events: { text?: string; done?: number }[] = [];
  const needs = { paths, keys: undefined as never, emit: (event) => events.push(event) };
  const get = async (model = "local/hf:acme/tiny", signal = new AbortController().signal) =>
    (await provide(sourceOf(model, paths), needs, signal)).weights;
  return { p, events, get };
}

describe("the weights", () => {
  test("--model local says the size, fetches, answers, and then works offline", async () => {
    const [p, hub] = [withRuntime(project()), await startHub(FILES)];
    const options = { env: { ...p.env, ...hub.env } };
    expect(embeddedOffer(options)).toMatchObject({ weightsBytes: defaultModel().bytes, runtimeBytes: 0 });
    const first = await p.run(["-m", "local", "-p", "Hi"], options);
    expect([first.code, first.stdout]).toEqual([0, "Hello.\n"]);
    expect(first.stderr).toMatch(
      /^Fetching Qwen\S+ \(\d+ kB\) into .*\n(\[.*\n)*\[#{10}\] \d+ kB of \d+ kB.*\nLoading.*\n.*list.*\n.*list.*\n.*\n$/,
    );
    expect(hub.listings[0].url).toBe(`/api/models/${defaultModel().repo}/tree/main?recursive=true`);
    hub.close();
    expect(embeddedOffer(options).weightsBytes).toBe(0);
    expect(await p.run(["-m", "local", "-p", "Hi"], options)).toMatchObject({ code: 0, stdout: "Hello.\n" });
  });

  test.each(["drop", "hang"] as const)("a download goes on from where it stopped (%s)", async (how) => {
    const hub = await startHub(FILES);
    const { get, events } = fetcher(hub.env);
    const stop = new AbortController();
    Object.assign(hub.faults, { at: 5000, how });
    const failure = get(undefined, stop.signal).catch((error) => error.message);
    await eventually(() => events.some(({ done }) => done));
    if (how === "hang") stop.abort(new Error("Ctrl+C"));
    expect(await failure).toMatch(how === "hang" ? /^Ctrl\+C$/ : /stopped .* Run this again to go on/);
    hub.faults.at = undefined;
    expect(readFileSync(await get()).equals(WEIGHTS)).toBe(true);
    expect(hub.downloads.map(({ range }) => range)).toEqual([undefined, "bytes=5000-"]);
  });

  test("a damaged file is deleted, and a server that cannot resume starts again", async () => {
    const hub = await startHub(FILES);
    const { get } = fetcher(hub.env);
    hub.faults.damages = true;
    await expect(get()).rejects.toThrow(/damaged on its way/);
    Object.assign(hub.faults, { damages: false, at: 5000, how: "drop" });
    await expect(get()).rejects.toThrow(/stopped/);
    Object.assign(hub.faults, { at: undefined, ignoresRange: true });
    expect(readFileSync(await get()).equals(WEIGHTS)).toBe(true);
  });

  test("a quantisation or a path picks the file, with all its parts", async () => {
    const names = [
      "mmproj-F16.gguf",
      "m-F16.gguf",
      "m-UD-Q4_K_M.gguf",
      "q8/m-Q8_0-00001-of-00002.gguf",
      "q8/m-Q8_0-00002-of-00002.gguf",
    ];
    const hub = await startHub(Object.fromEntries(names.map((name) => [name, Buffer.from(name)])));
    const { get } = fetcher(hub.env);
    const picked = async (suffix) => readFileSync(await get(`local/hf:acme/m${suffix}`), "utf8");
    expect([await picked(""), await picked(":f16"), await picked("/m-F16.gguf")]).toEqual([
      names[2],
      names[1],
      names[1],
    ]);
    expect(readdirSync(join(await get("local/hf:acme/m:Q8_0"), ".."))).toHaveLength(2);
    expect(await picked(":Q8_0")).toBe(names[3]);
    await expect(picked(":Q2_K")).rejects.toThrow(
      "acme/m has no Q2_K. It has m-F16.gguf, m-UD-Q4_K_M.gguf, m-Q8_0.gguf.",
    );
  });

  test("a refusal, a full disk and no network each say what to do", async () => {
    const hub = await startHub(FILES);
    const { get } = fetcher(hub.env);
    await expect(get("local/hf:secret/tiny")).rejects.toThrow(/401.*HF_TOKEN/);
    hub.faults.size = 2 ** 52;
    await expect(get()).rejects.toThrow(/no room for tiny .* free\. Make room, or set XDG_DATA_HOME/);
    expect(hub.downloads).toEqual([]);
    hub.close();
    await expect(get()).rejects.toThrow(/Could not reach .* correct HF_ENDPOINT.* then works offline.*\nOther ways/);
  });

  test.each([
    [403, "your network blocks it"],
    [404, "no such model"],
    [429, "too many requests"],
    [503, "Try again later"],
  ])("a download that gets %d names the cause, and the other ways to get a model", async (status, cause) => {
    const hub = await serve((_request, response) => response.writeHead(status).end());
    const { code, stdout, stderr } = await withRuntime(project()).run(["-m", "local", "-p", "Hi"], {
      env: { HF_ENDPOINT: hub.url },
    });
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(new RegExp(`answered ${status} .*${cause}`));
    expect(stderr).toMatch(/Other ways.*HF_ENDPOINT.*--model local\/PATH.*ollama.*GEMINI_API_KEY/s);
  });

  test("the token goes only to the hub, and two agents make one download", async () => {
    const hub = await startHub(FILES);
    const { get } = fetcher({ ...hub.env, HF_TOKEN: "made-up" });
    await Promise.all([get(), get()]);
    expect(hub.listings.map(({ token }) => token)).toEqual(["Bearer made-up"]);
    expect(hub.downloads.map(({ token }) => token)).toEqual([undefined]);
  });

  test("a proxy is used", async () => {
    const hub = await startHub(FILES);
    const proxy = await serve(({ url = "" }, response) => {
      request(url.replace("http://hub.invalid", hub.url), (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 500, answer.headers)),
      ).end();
    });
    const { get } = fetcher({ HF_ENDPOINT: "http://hub.invalid", HTTP_PROXY: proxy.url });
    expect(statSync(await get()).size).toBe(WEIGHTS.length);
  });
});

test("the default goes by memory", () => {
  const names = [4, 8, 15.5, 32, 48].map((gib) => defaultModel(gib * 2 ** 30).name);
  expect(names).toEqual(["Qwen3.5-4B", "Qwen3.5-4B", "Qwen3.5-9B", "Qwen3.5-9B", "Qwen3.6-35B-A3B"]);
});

test("without a runtime beside the package, npm installs this platform's, once, with no scripts and no keys", async () => {
  const p = project({ "tiny.gguf": WEIGHTS, "node_modules/node-llama-cpp/index.js": "process.exit(9)" });
  p.writeHome({
    "bin/npm": `#!/bin/sh
      echo "$* key=$OPENAI_API_KEY $(cat package.json)" >> "$HOME/npm.log"
      [ -e "$HOME/online" ] || { echo "npm error network is down" >&2; exit 1; }
      ln -s "${join(REPO, "node_modules")}" node_modules`,
    "package/package.json": '{"type": "module"}',
  });
  chmodSync(join(p.home, "bin/npm"), 0o755);
  copyBuild(join(p.home, "package/dist"));
  mkdirSync(join(p.home, "package/node_modules"));
  symlinkSync(join(REPO, "node_modules/@vscode"), join(p.home, "package/node_modules/@vscode"));
  const run = () =>
    p.sh(
      `PATH=~/bin:$PATH OPENAI_API_KEY=made-up node ~/package/dist/cli.js -m local/tiny.gguf -p Hi 2>&1 || echo "exit $?"`,
    );
  expect(run()).toMatch(
    /^Fetching the runtime \(about \d+ MB\).*Check your connection.*network is down.*Other ways.*exit 1/s,
  );
  p.writeHome({ online: "" });
  expect(run()).toContain("Hello.");
  expect(run()).toMatch(/^Loading tiny.gguf\n.*Hello/s);
  const log = readFileSync(join(p.home, "npm.log"), "utf8").trim().split("\n");
  expect(log).toHaveLength(2);
  const version = JSON.parse(readFileSync(join(REPO, "package.json"), "utf8")).devDependencies["node-llama-cpp"];
  expect(log[1]).toMatch(/--ignore-scripts --omit=optional .* key= /);
  expect(log[1]).toContain("--fetch-retry-maxtimeout=2000");
  expect(log[1]).toContain(`"node-llama-cpp":"${version}","@node-llama-cpp/`);
});
