// A language server for which each line with BAD in it is an error. Its first argument says how it behaves.
import { writeFileSync } from "node:fs";
import { createMessageConnection, StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";

const manner = process.argv[2];
const rpc = createMessageConnection(new StreamMessageReader(process.stdin), new StreamMessageWriter(process.stdout));
const texts = new Map();
let held;

function errorsIn(text) {
  return text.split("\n").flatMap((message, line) => {
    const severity = message.includes("BAD") ? 1 : message.includes("MEH") ? 2 : 0;
    return severity ? [{ severity, message, range: { start: { line, character: 0 } } }] : [];
  });
}

function take({ uri, version }, text) {
  texts.set(uri, text);
  if (text.includes("CRASH")) process.stderr.write("out of cheese", () => process.exit(3));
  if (text.includes("FLOOD")) setInterval(() => rpc.sendNotification("noise", { text: "x".repeat(1 << 20) }), 5);
  if (text.includes("ESCAPE")) {
    try {
      writeFileSync("escaped", "");
    } catch {}
  }
  if (manner === "pull" || text.includes("CRASH")) return;
  const push = { uri, version: manner === "push" ? version : undefined, diagnostics: errorsIn(text) };
  // What it finds in a SLOW text comes only with the text after it.
  if (held) rpc.sendNotification("textDocument/publishDiagnostics", held);
  held = text.includes("SLOW") ? push : undefined;
  if (!held) rpc.sendNotification("textDocument/publishDiagnostics", push);
}

rpc.onRequest("initialize", async () => {
  if (manner === "hang") await new Promise(() => setInterval(() => {}, 1000));
  await rpc.sendRequest("window/workDoneProgress/create", { token: 1 });
  await rpc.sendRequest("client/registerCapability", { registrations: [] });
  const [settings] = await rpc.sendRequest("workspace/configuration", { items: [{ section: "fake" }] });
  return { capabilities: { diagnosticProvider: manner === "pull" ? settings : undefined } };
});
rpc.onNotification("textDocument/didOpen", ({ textDocument }) => take(textDocument, textDocument.text));
rpc.onNotification("textDocument/didChange", ({ textDocument, contentChanges }) =>
  take(textDocument, contentChanges[0].text),
);
rpc.onRequest("textDocument/diagnostic", ({ textDocument }) => {
  const text = texts.get(textDocument.uri);
  return /CRASH|FLOOD/.test(text) ? new Promise(() => {}) : { kind: "full", items: errorsIn(text) };
});
rpc.listen();
