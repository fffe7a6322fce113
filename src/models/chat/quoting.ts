/** Only the start of a line can make it a fence or a quotation. */
const LINE_START_CHARS = 200;

/** Follows Markdown as it arrives, to tell whether what comes next is in a code fence, a code span or a quotation. */
export class Quoting {
  #fence = "";
  #lineStart = "";
  /** How many backticks opened the code span, and how many have just been read. */
  #span = 0;
  #ticks = 0;

  read(text: string): this {
    for (const character of text) {
      if (character === "\n") {
        this.#endLine();
        continue;
      }
      if (this.#lineStart.length < LINE_START_CHARS) this.#lineStart += character;
      if (character === "`") this.#ticks++;
      else [this.#span, this.#ticks] = [this.#spanNow(), 0];
    }
    return this;
  }

  get quoted(): boolean {
    return this.#fence !== "" || this.#spanNow() > 0 || /^\s*(>|~~~)/.test(this.#lineStart);
  }

  #spanNow(): number {
    return this.#span === this.#ticks ? 0 : this.#span || this.#ticks;
  }

  #endLine(): void {
    const [, mark = "", after = ""] = /^\s*(?:[-*] |\d+\. )?(`{3,}(?!.*`)|~{3,})(.*)/.exec(this.#lineStart) ?? [];
    if (!this.#fence) this.#fence = mark;
    else if (mark.startsWith(this.#fence) && !after.trim()) this.#fence = "";
    [this.#lineStart, this.#span, this.#ticks] = ["", 0, 0];
  }
}
