// Run on Bun, in an empty folder. Prints how many writes had not been heard once the listener had caught up.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Listener } from "../../src/features/undo/listener.ts";
import { Tree } from "../../src/features/undo/tree.ts";

const tree = new Tree(process.cwd());
const folders = Array.from({ length: 20 }, (_, index) =>
  Object.assign(tree.add(tree.root, `${index}`), { audible: true }),
);
const listener = new Listener(tree.workspace, resolve("calls"));
for (const folder of folders) {
  mkdirSync(folder.disk);
  listener.listenAfresh(folder);
}
const quiet = folders.filter((folder) => listener.isQuiet(folder)).length;
let unheard = 0;
for (let round = 0; round < 2000; round++) {
  writeFileSync("calls/note", "");
  const written = folders.slice(round % folders.length);
  // Bun joins equal events within 1 ms. A scan reads so fresh a file whatever it has heard.
  for (const { path } of written) appendFileSync(`${path}/${round % 199}`, ".");
  await listener.catchUp();
  unheard += written.filter((folder) => listener.isQuiet(folder)).length;
  for (const folder of written) listener.listenAfresh(folder);
}
listener.close();
console.log(JSON.stringify({ quiet, unheard }));
