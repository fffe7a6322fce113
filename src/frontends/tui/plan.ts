/** The model is asked for this heading. */
const HEADING = /^(#+ |\*\*).{0,40}\bplan\b[^?\n]*$/im;
/** At the end of a line, or before a last remark in brackets. */
const QUESTION = /[?？؟][ *_"”]*(\([^()\n]*\))?$/m;
const CODE = /```.*?```/gs;

/**
 * Whether a reply in plan mode is something to approve. Not every model writes the heading, so a reply without it
 * counts too, unless it asks a question or answers one.
 */
export function isPlan(prompt: string, reply: string): boolean {
  const prose = reply.replace(CODE, "");
  return HEADING.test(prose) || (prose.trim() !== "" && !QUESTION.test(prose) && !QUESTION.test(prompt));
}
