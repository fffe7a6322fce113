import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

assert.deepEqual(JSON.parse(readFileSync("config.json", "utf8")), {
  name: "ferry-times",
  host: "localhost",
  port: 5200,
  retries: 4,
});
console.log("end of check");
