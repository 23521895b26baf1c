import { useEffect, useMemo } from "preact/hooks";
import { cached } from "../../graph/collections";
import type { GraphValue, Numbers } from "../../protocol";
import type { Store } from "../../state/store";
import { TensorReader } from "./reader";
import type { TensorSource } from "./sources";

/** One reader per tensor, until the numbers, the value, the connection or the attempt change. */
export function useReaders({ host }: Store, numbers: Numbers, value: GraphValue, attempt = 0) {
  const connection = host.connection.value;
  const readers = useMemo(
    () => new Map<string, TensorReader>(),
    [numbers, value, connection, attempt],
  );
  useEffect(
    () => () => {
      for (const reader of readers.values()) reader.close();
    },
    [readers],
  );
  return ({ part, side, summary }: TensorSource) => {
    const address = { row: value.row, part, ...(side !== "b" && { side }) };
    return cached(
      readers,
      part + side,
      () => new TensorReader(host, address, summary?.preview ?? null),
    );
  };
}
