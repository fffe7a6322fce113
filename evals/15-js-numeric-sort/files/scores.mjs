export function ranked(scores) {
  return scores.sort().reverse();
}
