import assert from "node:assert/strict";

const { clamp } = await import(`${process.cwd()}/lib/clamp.mjs`);
assert.deepEqual([clamp(5, 0, 3), clamp(-2, 0, 3), clamp(2, 0, 3), clamp(0, -5, -1)], [3, 0, 2, -1]);
console.log("end of check");
