import { splitByFile } from "../../../util/patch.ts";
import { dim, green, plain, red } from "../screen/style.ts";

export interface DiffView {
  rows: string[];
  /** Such as `+3 -1`. */
  counts: string;
}

type Line = { number: string; sign: string; text: string };

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

/** A unified diff as numbered, coloured rows. `safe` makes each line fit to draw. */
export function viewDiff(patch: string, safe: (text: string) => string): DiffView {
  const files = splitByFile({ path: "", patch });
  const lines = files.flatMap((file) => [
    ...(files.length > 1 ? [{ number: "", sign: " ", text: file.path }] : []),
    ...numbered(file.patch),
  ]);
  const digits = lines.reduce((most, { number }) => Math.max(most, number.length), 1);
  const [added, removed] = ["+", "-"].map((wanted) => lines.filter(({ sign }) => sign === wanted).length);
  return {
    rows: lines.map(({ number, sign, text }) => {
      const style = { "+": green, "-": red }[sign] ?? plain;
      return `  ${dim(number.padStart(digits + 1))} ${style(`${sign} ${safe(text)}`.trimEnd())}`;
    }),
    counts: [added && green(`+${added}`), removed && red(`-${removed}`)].filter(Boolean).join(" "),
  };
}

function numbered(patch: string): Line[] {
  const lines: Line[] = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of patch.split(/\r?\n/)) {
    const hunk = HUNK.exec(line);
    const sign = line.charAt(0);
    if (hunk) {
      if (inHunk) lines.push({ number: "⋮", sign: " ", text: "" });
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    } else if (inHunk && /[-+ ]/.test(sign)) {
      lines.push({ number: String(sign === "-" ? before : after), sign, text: line.slice(1) });
      if (sign !== "+") before++;
      if (sign !== "-") after++;
    } else if (
      line &&
      sign !== "\\" &&
      (inHunk || !/^(--- |\+\+\+ |===|Index: |diff |(new|deleted) file mode)/.test(line))
    ) {
      lines.push({ number: "", sign: " ", text: line });
    }
  }
  return lines;
}
