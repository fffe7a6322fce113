import { createHash } from "node:crypto";
import { hideKeyShapes } from "../../util/key-shapes.ts";
import { type PageAssets, pageAssets } from "./assets.ts";
import { type InspectOptions, openInspection } from "./inspection.ts";
import { tellStory } from "./story/tell.ts";

/** Writes a session as one page, and resolves to its path. */
export async function writePage(options: InspectOptions, out: string | undefined): Promise<string> {
  const inspection = await openInspection(options);
  const story = await tellStory(inspection);
  for (const warning of story.warnings) options.warn(warning);
  // Every string passes through here, so a new field cannot be left unmasked. An image's bytes are not text.
  const data = JSON.stringify(story, (field, value: unknown) =>
    typeof value === "string" && field !== "dataUrl" ? hideKeyShapes(inspection.mask(value)) : value,
  );
  return inspection.save(documentOf(data, await pageAssets()), out);
}

/** The session is only ever data: no `<` of its own reaches the parser, and the script may not write markup. */
function documentOf(data: string, { script, style }: PageAssets): string {
  const hashOf = (source: string): string => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ZenCode session</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This page draws itself with JavaScript. It uses no network.</noscript>
<script type="application/json" id="story">${data.replaceAll("<", "\\u003c")}</script>
<script>${script}</script>
</body>
</html>
`;
}
