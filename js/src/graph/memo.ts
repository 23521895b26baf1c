import { cached } from "./collections";

/** Works something out once per object, for as long as that object lives. */
export function oncePer<K extends object, A extends unknown[], V>(
  compute: (key: K, ...rest: A) => V,
): (key: K, ...rest: A) => V {
  const known = new WeakMap<K, V>();
  return (key, ...rest) => cached(known, key, () => compute(key, ...rest));
}
