/** Questions about tensors that stay in the kernel. graphwidget/view/requests.py answers them. */

import type { Outline, Profile, TensorQueries } from "../protocol";
import { readArray } from "../protocol/arrays";
import { asBytes, entry } from "../protocol/packet";
import type { Answer } from "./request-queue";

/** About the step on show, unless `fields` name another. */
export type Ask = (type: string, fields: object, abort: AbortSignal) => Promise<Answer>;

const arrayIn = ({ reply, buffers }: Answer) =>
  readArray(reply.dtype as string, reply.shape as number[], asBytes(entry(buffers, 0)));

export function kernelQueries(ask: Ask): TensorQueries {
  return {
    async window(address, window, abort) {
      return arrayIn(await ask("window", { ...address, window }, abort));
    },
    async pooled(address, window, blocks, abort) {
      return arrayIn(await ask("pooled", { ...address, window, blocks }, abort));
    },
    async largest(address, window, abort) {
      const answer = await ask("largest", { ...address, window }, abort);
      const { indices, logSumExp } = answer.reply;
      return {
        indices: indices as number[][],
        elements: arrayIn(answer),
        logSumExp: Number(logSumExp),
      };
    },
    async profile(address, abort) {
      return (await ask("profile", address, abort)).reply.profile as Profile;
    },
    async outline(address, abort) {
      return (await ask("outline", address, abort)).reply.outline as Outline;
    },
    async labels(address, query, abort) {
      const type = query.axis === null ? "tokens" : "labels";
      return (await ask(type, { ...address, ...query }, abort)).reply.texts as string[];
    },
  };
}
