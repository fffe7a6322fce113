import type { Inspection } from "../inspection.ts";
import { Library } from "./library.ts";
import { explainMisses } from "./misses.ts";
import type { Story } from "./story.ts";
import { Thread } from "./thread.ts";

export async function tellStory(inspection: Inspection): Promise<Story> {
  const { id, workspace, log } = inspection;
  const library = new Library(inspection);
  const story: Story = {
    id,
    workspace,
    forkOf: log.header?.forkOf ?? null,
    warnings: [],
    texts: library.texts.items,
    images: library.images.items,
    messages: library.messages.items,
    links: library.links.items,
    preambles: library.preambles.items,
    rows: [],
  };
  await new Thread({ story, library, inspection }, log).tell();
  explainMisses(story);
  return story;
}
