import assert from "node:assert/strict";

const { accepts } = await import(`${process.cwd()}/src/index.mjs`);
const { MAX_FILES, MAX_UPLOAD_MB } = await import(`${process.cwd()}/src/policy/quota.mjs`);
assert.deepEqual([accepts(50), accepts(51), MAX_FILES, MAX_UPLOAD_MB], [true, false, 20, 50]);
console.log("end of check");
