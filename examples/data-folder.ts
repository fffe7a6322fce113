// Gemini does one task, and cannot leave the `data` folder. It needs GEMINI_API_KEY.
//   npx tsx examples/data-folder.ts      or      bun examples/data-folder.ts
import { mkdirSync } from "node:fs";
import { createAgent } from "zencode";

mkdirSync("data", { recursive: true });
const agent = await createAgent({
  model: "google/gemini-3.1-flash-lite",
  cwd: "data",
  // No `bash`: a sandboxed command writes only here, but can read the rest of the machine.
  builtinTools: ["read_file", "list_files", "search", "write_file", "edit_file"],
});
const result = await agent.send("Create three Python files that solve two-sum in different ways.").result;
await agent.close();

console.log(result.error ?? result.text);
console.log(`Changed: ${result.changedFiles.join(", ")}`);
process.exitCode = result.status === "done" ? 0 : 1;
