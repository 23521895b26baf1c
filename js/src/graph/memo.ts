import { atOnce, type Steps } from "../protocol";
import { cached } from "./collections";

/** Works something out once per object, for as long as that object lives. */
export function oncePer<K extends object, A extends unknown[], V>(
  compute: (key: K, ...rest: A) => V,
): (key: K, ...rest: A) => V {
  const known = new WeakMap<K, V>();
  return (key, ...rest) => cached(known, key, () => compute(key, ...rest));
}

/** The same for long work. Whoever can wait runs `steps` first, and the others find it done. */
export function oncePerInSteps<K extends object, V>(compute: (key: K) => Steps<V>) {
  const known = new WeakMap<K, V>();
  function* steps(key: K): Steps<V> {
    const value = known.get(key) ?? (yield* compute(key));
    // Another caller may have finished meanwhile.
    return cached(known, key, () => value);
  }
  return Object.assign((key: K) => known.get(key) ?? atOnce(steps(key)), { steps });
}
