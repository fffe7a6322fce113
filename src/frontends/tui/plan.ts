/** The model is asked for this heading. */
const HEADING = /^(#+ |\*\*).{0,40}\bplan\b[^?\n]*$/im;
/** At the end of a line, or before a last remark in brackets. */
const QUESTION = /[?？؟][ *_"”]*(\([^()\n]*\))?$/m;
const CODE = /```.*?```/gs;
const STEPS = /\bplan\b|^\W*(step )?1[.):、]/im;

/**
 * Whether a reply in plan mode is something to approve. Not every model writes the heading, so numbered steps or the
 * word count too, unless the reply asks a question or answers one.
 */
export function isPlan(prompt: string, reply: string): boolean {
  const prose = reply.replace(CODE, "");
  return HEADING.test(prose) || (STEPS.test(prose) && !QUESTION.test(prose) && !QUESTION.test(prompt));
}
