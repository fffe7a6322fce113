import assert from "node:assert/strict";

const { report } = await import(`${process.cwd()}/src/report.mjs`);
assert.deepEqual({ ...report("ana,12\nana,30\n") }, { ana: 42 });
assert.deepEqual({ ...report("bo,1.5\nana,2\nbo,3") }, { bo: 4.5, ana: 2 });
console.log("end of check");
