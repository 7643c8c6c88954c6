import pLimit from 'p-limit';
import type { Engine, Queue } from '../../shared/app/app.ts';
import { keyOf } from '../../shared/cluster/resources.ts';
import type { WorkItem } from '../../shared/wire/protocol.ts';

const ITEMS_PER_PASS = 100;
const PARALLEL_PASSES = 4;

/**
 * A queue in this process. It would not survive a crash, so `send` resolves only when the work is done,
 * and until then the tick's Lease stays where it is. An item that is already waiting is not added again.
 */
export function localQueue(engine: Pick<Engine, 'work'>): Queue {
  const limit = pLimit(PARALLEL_PASSES);
  const waiting = new Map<string, Promise<void>>();
  return {
    async send(items) {
      const alreadyWaiting = new Set(items.flatMap((item) => waiting.get(nameOf(item)) ?? []));
      const fresh = items.filter((item) => !waiting.has(nameOf(item)));
      const passes: Promise<void>[] = [];
      for (let start = 0; start < fresh.length; start += ITEMS_PER_PASS) {
        const share = fresh.slice(start, start + ITEMS_PER_PASS);
        const pass = limit(() => {
          for (const item of share) waiting.delete(nameOf(item));
          return engine.work(share, Infinity);
        });
        for (const item of share) waiting.set(nameOf(item), pass);
        passes.push(pass);
      }
      await Promise.all([...alreadyWaiting, ...passes]);
    },
  };
}

function nameOf({ object, due }: WorkItem): string {
  return `${keyOf(object)} ${due}`;
}
