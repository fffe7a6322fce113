#!/usr/bin/env node
// The npm build's command. Node's own loaders take longer to find, link and compile the chunks of a start than all the
// rest of it takes, so this reads them itself, and keeps V8's compiled code beside them for the next start.
const { fstatSync, openSync, readFileSync, readSync, renameSync, rmSync, writeFileSync } = require("node:fs");
const { isBuiltin } = require("node:module");
const { pathToFileURL } = require("node:url");
const { Script } = require("node:vm");

const FOLDER = `${__dirname}/command`;
/** Whoever can write this can write the chunks too. Each chunk's name holds a hash of its source. */
const CACHE = `${FOLDER}/${process.versions.v8}-${process.arch}.cache`;
const CHUNK = /^\.\/chunk-[A-Z\d]{8}\.js$/;
/** The build fills in the file of each chunk that shares one. @type {Record<string, string>} */
const HOMES = {};
const STARTED_MS = 2000;
const INDEX_BYTES = 1 << 15;
const NODE = Number.parseInt(process.versions.node, 10);
const meta = { url: pathToFileURL(__filename).href };

const cached = readCache();
/** By file. @type {Map<string, { script: Script, chunks: Record<string, Function> }>} */
const loaded = new Map();
/** By chunk. @type {Map<string, { exports: object }>} */
const modules = new Map();

/**
 * The cache is a line of JSON with each file's name and length, and then their code. A run needs a small part of it.
 * @returns {Map<string, () => Buffer>}
 */
function readCache() {
  try {
    const descriptor = openSync(CACHE, "r");
    /** @param {number} position @param {number} length @returns {Buffer} */
    const read = (position, length) => {
      const bytes = Buffer.allocUnsafe(length);
      return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
    };
    const index = read(0, INDEX_BYTES);
    let end = index.indexOf("\n") + 1;
    const found = new Map();
    for (const [name, length] of JSON.parse(index.toString("latin1", 0, end))) {
      found.set(name, read.bind(undefined, end, length));
      end += length;
    }
    return end === fstatSync(descriptor).size ? found : new Map();
  } catch {
    return new Map();
  }
}

/** At the end of a run, when the code has the functions that were called too. @returns {void} */
function writeCache() {
  if ([...loaded.values()].every(({ script }) => script.cachedDataRejected === false)) return;
  const draft = `${CACHE}.${process.pid}`;
  try {
    writeFileSync(draft, ""); // fails early where only an administrator may write
    const codes = new Map([...cached].map(([name, read]) => [name, read()]));
    for (const [name, { script }] of loaded) codes.set(name, script.createCachedData());
    const lengths = JSON.stringify([...codes].map(([name, code]) => [name, code.length]));
    // V8 does not look for damage, so the file must be whole even after a power cut.
    writeFileSync(draft, Buffer.concat([Buffer.from(`${lengths}\n`), ...codes.values()]), { flush: true });
    renameSync(draft, CACHE);
  } catch {
    try {
      rmSync(draft);
    } catch {}
  }
}

/** What a chunk has for `require`. @param {string} name @returns {unknown} */
function load(name) {
  if (isBuiltin(name)) return require(name);
  // Anything else was an `import()`, as of an extension, which the build has made a promise of what this returns.
  if (!CHUNK.test(name)) {
    const imported = import(name);
    // biome-ignore lint/suspicious/noThenProperty: the build copies own properties only, so a promise would not survive
    return { then: imported.then.bind(imported) };
  }
  if (!modules.has(name)) {
    const module = { exports: {} };
    chunksIn(HOMES[name] ?? name)?.[name]?.(module, load, meta);
    modules.set(name, module);
  }
  return modules.get(name)?.exports;
}

/** @param {string} name @returns {Record<string, Function> | undefined} */
function chunksIn(name) {
  if (!loaded.has(name)) {
    const filename = FOLDER + name.slice(1);
    const script = new Script(readFileSync(filename, "utf8"), { filename, cachedData: cached.get(name)?.() });
    loaded.set(name, { script, chunks: script.runInThisContext() });
  }
  return loaded.get(name)?.chunks;
}

/** A long session holds about 17 MB, and would otherwise keep many times that in garbage. @returns {void} */
function stopGrowth() {
  // V8 refuses code that was compiled under other flags, so this comes after the start, and ends the caching.
  process.off("exit", writeCache);
  writeCache();
  const { setFlagsFromString } = require("node:v8");
  // By default the heap may reach four times what is alive, and Node 24's space for new objects 128 MB.
  setFlagsFromString("--heap-growing-percent=25");
  if (NODE === 24) setFlagsFromString("--semi-space-growth-factor=1");
}

process.getBuiltinModule ??= require; // Node 21 to 22.2 lack it
process.on("exit", writeCache);
// A later V8 may not know these flags, and would say so on the screen.
if (NODE <= 24) setTimeout(stopGrowth, STARTED_MS).unref();
load("./ENTRY");
