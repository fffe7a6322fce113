// Draws docs/screenshot.svg from a run of the built command against a scripted model:
// npm run build && npx tsx scripts/screenshot.ts
import { writeFileSync } from "node:fs";
import type { IBufferCell, Terminal } from "@xterm/headless";
import { type Reply, scriptedTerminal } from "./scripted-terminal.ts";

const FILES = {
  "cart.js": `exports.total = (items) => {
  let sum = 0;
  for (const item of items) sum += item.price;
  return sum;
};
`,
  "test.js": `const { total } = require("./cart.js");
function check(name, got, wanted) {
  if (got !== wanted) process.exitCode = 1;
  console.log(got === wanted ? "ok    " + name : "FAIL  " + name + ": got " + got + ", wanted " + wanted);
}
check("an empty cart is free", total([]), 0);
check("two of an item cost double", total([{ price: 3, quantity: 2 }]), 6);
`,
};
const REPLIES: Reply[] = [
  {
    reasoning: "The total is too low, so something is left out of the sum.",
    calls: [
      ["bash", { command: "node test.js" }],
      ["read_file", { path: "cart.js" }],
    ],
  },
  {
    calls: [
      ["edit_file", { path: "cart.js", edits: [{ old_text: "item.price", new_text: "item.price * item.quantity" }] }],
    ],
  },
  {
    text: '`total` ignored each item\'s **quantity**. Now it counts:\n\n```js\ntotal([{ name: "tea", price: 3, quantity: 2 }]); // 6, was 3\n```',
  },
];

const [CELL_WIDTH, CELL_HEIGHT, MARGIN] = [8.4, 18, 20];
const [BACKGROUND, FOREGROUND] = ["#16181d", "#dcdfe4"];
const PALETTE = ["#282c34", "#f07178", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56c2cf", FOREGROUND];

function attributesOf(cell: IBufferCell): string {
  return [
    cell.isFgPalette() && ` fill="${PALETTE[cell.getFgColor()]}"`,
    cell.isBold() && ' font-weight="bold"',
    cell.isItalic() && ' font-style="italic"',
    cell.isDim() && ' fill-opacity=".6"',
  ]
    .filter(Boolean)
    .join("");
}

/** Each word is placed at its own column, so that the picture keeps its grid in any monospace font. */
function svgOf({ buffer: { active }, cols }: Terminal): string {
  const x = (column: number): string => (MARGIN + column * CELL_WIDTH).toFixed(1);
  const count = active.cursorY + 3;
  const rows = Array.from({ length: count }, (_, row) => {
    const words: { start: number; text: string; attributes: string }[] = [];
    for (let column = 0; column < cols; column++) {
      const cell = active.getLine(row)?.getCell(column);
      if (!cell?.getChars().trim()) continue;
      const [last, attributes] = [words.at(-1), attributesOf(cell)];
      if (last?.attributes === attributes && last.start + last.text.length === column) last.text += cell.getChars();
      else words.push({ start: column, text: cell.getChars(), attributes });
    }
    const spans = words.map(({ start, text, attributes }) => {
      const escaped = text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
      return `<tspan x="${x(start)}"${attributes}>${escaped}</tspan>`;
    });
    return spans.length > 0 ? `<text y="${(row + 1) * CELL_HEIGHT}">${spans.join("")}</text>\n` : "";
  });
  const [width, height] = [2 * MARGIN + cols * CELL_WIDTH, count * CELL_HEIGHT + MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" fill="${FOREGROUND}" font-family="ui-monospace, Menlo, 'DejaVu Sans Mono', monospace" font-size="14">
<title>ZenCode fixes a bug in a terminal. The model is scripted.</title>
<rect width="100%" height="100%" rx="10" fill="${BACKGROUND}"/>
${rows.join("")}<rect x="${x(active.cursorX)}" y="${active.cursorY * CELL_HEIGHT + 5}" width="2" height="17"/>
</svg>
`;
}

const stage = await scriptedTerminal({
  files: FILES,
  reply: () => REPLIES.shift() ?? {},
  args: ["--verify", "node test.js"],
  columns: 90,
  rows: 50,
});
const terminal = stage.open();
try {
  await terminal.see("% context");
  await terminal.enter("Two of the same item cost the same as one. Fix it.");
  await terminal.see(/─ Done.*check passed[\s\S]*Ask anything/);
  writeFileSync(new URL("../docs/screenshot.svg", import.meta.url), svgOf(terminal.emulator));
} finally {
  await terminal.kill("SIGTERM");
  stage.close();
}
