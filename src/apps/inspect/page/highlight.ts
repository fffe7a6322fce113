const MOST_MARKS = 1000;

/** Marks the matches in a pane, unfolds the one that matters most, and scrolls to it. */
export function highlight(pane: HTMLElement, pattern: RegExp): void {
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  let marks = 0;
  while (marks < MOST_MARKS && walker.nextNode()) {
    const node = walker.currentNode as Text;
    const match = pattern.exec(node.data);
    if (!match) continue;
    const found = node.splitText(match.index);
    found.splitText(match[0].length);
    const mark = document.createElement("mark");
    found.replaceWith(mark);
    mark.append(found);
    walker.currentNode = found;
    marks++;
  }
  const first = pane.querySelector(".answer mark") ?? pane.querySelector("pre mark") ?? pane.querySelector("mark");
  if (!first) return;
  first.closest(".folded")?.querySelector("button")?.click();
  // Only the pane scrolls: on a narrow window, moving the page would take the search field out of view.
  const below = first.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (below > pane.clientHeight * 0.8) pane.scrollTop = below - pane.clientHeight / 2;
}
