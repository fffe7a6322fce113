/** Computes a value once for each key, and keeps it for as long as the key lives. */
export function remembered<Key extends object, Value, Extra = void>(
  compute: (key: Key, extra: Extra) => Value,
): (key: Key, extra: Extra) => Value {
  const known = new WeakMap<Key, Value>();
  return (key, extra) => {
    if (!known.has(key)) known.set(key, compute(key, extra));
    return known.get(key) as Value;
  };
}
