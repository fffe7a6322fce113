import assert from "node:assert/strict";

const { ranked } = await import(`${process.cwd()}/scores.mjs`);
const scores = [9, 100, 10, 2];
assert.deepEqual(ranked(scores), [100, 10, 9, 2]);
assert.deepEqual(scores, [9, 100, 10, 2]);
console.log("end of check");
