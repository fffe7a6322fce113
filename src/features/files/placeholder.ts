const LOST_LINES = 5;
const LONGEST_PLACEHOLDER = 160;

const REMARK = /^(\/\/|\/\*|\{\/\*|\*|#|<!--|--|;|%|"""|\[|\(|\.\.\.|…)|\s(\/\/|\/\*|#) ?(\.\.\.|…)/;
const THE_REST = "rest|remainder|remaining|existing|previous|original|other|everything else";
const ELISIONS = [
  /^(\/\/|\/\*|\{\/\*|#|<!--|--)\W*(\.\.\.|…)\W*$/,
  new RegExp(`(^|[\\s/#*[(])(\\.\\.\\.|…)[\\s([]+(the |keep |all )?(${THE_REST}|same|unchanged|omitted|more)\\b`, "i"),
  new RegExp(
    `^\\W*(the |keep |all )?(${THE_REST})\\b.*(\\.\\.\\.|…|\\b(unchanged|same|omitted|as before|as is|here))\\W*$`,
    "i",
  ),
  /^\W*(the )?(rest|remainder) of (the |your )?(\w+ )?(file|code|class|function|method|content|implementation)s?\W*$/i,
  /^\W*(\w+ ){0,3}((remains?|stays?) (the same|unchanged)|unchanged|same as (before|above)|\w+ for brevity)\W*$/i,
  /(其余|其他|其它|剩余|原有|现有|以下|后续).*(不变|省略|同上)|此处省略/,
];

/** Refuses new text in which a remark such as "// ... rest unchanged" stands where much of the old text was. */
export function assertNoPlaceholder(before: string, after: string): void {
  const [old, fresh] = [distinctLines(before), distinctLines(after)];
  const placeholder = [...fresh].find((line) => !old.has(line) && isElision(line));
  if (placeholder === undefined) return;
  const lost = [...old].filter((line) => !fresh.has(line)).length;
  const shrinks = fresh.size < old.size;
  const mostOfIt = lost > 1 && lost >= old.size / 2;
  if (lost >= LOST_LINES || (mostOfIt && shrinks)) {
    throw new Error(
      `"${placeholder}" looks like a placeholder, and the ${lost} lines that it stands for would be lost. ` +
        "Send the text in full, or use edit_file on just the lines that change.",
    );
  }
}

function distinctLines(text: string): Set<string> {
  return new Set(text.split("\n").flatMap((line) => line.trim() || []));
}

function isElision(line: string): boolean {
  return line.length <= LONGEST_PLACEHOLDER && REMARK.test(line) && ELISIONS.some((elision) => elision.test(line));
}
