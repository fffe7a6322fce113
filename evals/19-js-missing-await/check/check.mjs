import assert from "node:assert/strict";

const { canShip } = await import(`${process.cwd()}/orders.mjs`);
assert.deepEqual(await Promise.all([canShip("rope", 2), canShip("lamp", 2), canShip("oar", 1)]), [true, false, false]);
console.log("end of check");
