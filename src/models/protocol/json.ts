/** JSON can spell half a surrogate pair as an escape, which `toWellFormed` does not see and servers refuse. */
export function mendEscapes(json: string): string {
  if (!/\\ud[89a-f]/i.test(json)) return json;
  const pairOrHalfOrOther = /\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w)|.)/gi;
  return json.replace(pairOrHalfOrOther, (whole, half) => (half ? "\\ufffd" : whole));
}
