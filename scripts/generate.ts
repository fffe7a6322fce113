// Rewrites the committed files that follow from the source. A test fails when one is out of date.
import { writeFileSync } from "node:fs";
import { apiSurface } from "./declarations.ts";
import { manualPages } from "./manual.ts";
import { settingsJsonSchema } from "./settings-schema.ts";

writeFileSync("config.schema.json", await settingsJsonSchema());
writeFileSync("tests/fixtures/sdk-declarations.txt", apiSurface());
for (const [path, page] of await manualPages()) writeFileSync(path, page);
