import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const { calc, withVat } = await import(`${process.cwd()}/tax.mjs`);
const { invoice } = await import(`${process.cwd()}/invoice.mjs`);
const { label } = await import(`${process.cwd()}/label.mjs`);
assert.deepEqual([calc, withVat(8), invoice([4, 8]), label(80)], [undefined, 10, 15, "100 kr"]);
for (const file of ["tax.mjs", "invoice.mjs", "label.mjs"]) {
  const source = readFileSync(file, "utf8");
  assert.match(source, /\bwithVat\b/);
  assert.doesNotMatch(source, /\bcalc\s*[(=]/);
}
console.log("end of check");
