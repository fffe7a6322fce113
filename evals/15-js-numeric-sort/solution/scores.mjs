export function ranked(scores) {
  return [...scores].sort((a, b) => b - a);
}
