const SHELVES = { rope: 5, lamp: 1 };

export async function stockOf(item) {
  return SHELVES[item] ?? 0;
}
