// Text that must stay text: in a terminal, a shell command or a regular expression.

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: finding them is this file's job
/** Colour and cursor sequences, and titles or links up to their terminator. */
const SEQUENCES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
/** Every other control but tab and newline, and the marks that reorder text. */
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above

/** Text from a file, a command or a model, made unable to act on a terminal. */
export function escapeControls(text: string): string {
  return text.replace(SEQUENCES, "").replace(CONTROLS, "");
}

/** The same, but with each control spelled out, for a question: what is approved must hide nothing. */
export function spelledOut(text: string): string {
  return text.replace(CONTROLS, unicodeEscape);
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Of each line that was redrawn, as a progress bar is, only its last state. */
export function withoutRedrawn(output: string): string {
  return output
    .split(/\r*\n/)
    .map((line) => line.slice(line.lastIndexOf("\r") + 1))
    .join("\n");
}

export function oneLine(text: string, width: number): string {
  // Only the start can show, and the text may be megabytes long.
  const start = text.trimStart().slice(0, width * 8);
  const characters = [...escapeControls(start).replace(/\s+/g, " ").trim()];
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : characters.join("");
}

/** The text as one word of a POSIX shell. */
export function shellQuoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** The same for a person to read and paste, so without quotes where none are needed. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : shellQuoted(text);
}

/** The source of a regular expression that matches just this text. */
export function regExpFor(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Editors render Markdown. In a fence longer than any that it holds, text stays text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}
