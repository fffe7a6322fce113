const COMPARED_CHARS = 200;

/** Scores texts from 0 to 1 by the pairs of characters that they share with `wanted`. */
export function likenessTo(wanted: string): (text: string) => number {
  const ours = pairsOf(wanted);
  return (text) => {
    const theirs = pairsOf(text);
    let shared = 0;
    for (const pair of theirs) if (ours.has(pair)) shared++;
    return (2 * shared) / (ours.size + theirs.size);
  };
}

function pairsOf(text: string): Set<number> {
  const padded = ` ${text.slice(0, COMPARED_CHARS).toLowerCase()} `;
  const pairs = new Set<number>();
  for (let at = 1; at < padded.length; at++) pairs.add((padded.charCodeAt(at - 1) << 16) | padded.charCodeAt(at));
  return pairs;
}
