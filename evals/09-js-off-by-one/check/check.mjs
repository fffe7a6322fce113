import assert from "node:assert/strict";

const { total, dearest } = await import(`${process.cwd()}/basket.mjs`);
assert.deepEqual([total([2, 3, 4]), total([7]), total([]), dearest([2, 9, 4])], [9, 7, 0, 9]);
console.log("end of check");
