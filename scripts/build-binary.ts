import { rgPath } from "@vscode/ripgrep";
import { compile } from "./binary.ts";

await compile({ outfile: "release/zencode", ripgrep: rgPath });
