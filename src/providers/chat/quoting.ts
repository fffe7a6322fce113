/** Follows Markdown as it arrives, to tell whether what comes next is in a code fence, a code span or a quotation. */
export class Quoting {
  #fence = "";
  #line = "";

  read(text: string): this {
    const [first = "", ...later] = text.split("\n");
    this.#line += first;
    for (const next of later) {
      const [, mark = "", after = ""] = /^\s*(?:[-*] |\d+\. )?(`{3,}(?!.*`)|~{3,})(.*)/.exec(this.#line) ?? [];
      if (!this.#fence) this.#fence = mark;
      else if (mark.startsWith(this.#fence) && !after.trim()) this.#fence = "";
      this.#line = next;
    }
    return this;
  }

  get quoted(): boolean {
    if (this.#fence || /^\s*(>|~~~)/.test(this.#line)) return true;
    const ticks: string[] = this.#line.match(/`+/g) ?? [];
    return ticks.reduce((open, run) => (open === run ? "" : open || run), "") !== "";
  }
}
