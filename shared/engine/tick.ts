import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../base/failure.ts';
import { MINUTE_MS, SECOND_MS, within } from '../base/time.ts';
import { refOf, type CustomObject, type DataObject } from '../cluster/objects.ts';
import { CONFIG_MAP, idOf, keyOf, SECRET, type ObjectId } from '../cluster/resources.ts';
import { MANAGED } from '../wire/markers.ts';
import type { WorkItem } from '../wire/protocol.ts';
import { scheduleOf } from './failure-mark.ts';
import { objectPages } from './listing.ts';
import { listNamespaces } from './namespace-state.ts';
import { openPass, type Pass } from './pass.ts';
import { reconcile, type Result } from './reconcile.ts';
import type { Runtime } from './runtime.ts';
import { isDueIn, type Window } from './schedule.ts';
import { summarise, type LiveTarget } from './targets/live-target.ts';
import { advanceWatermark, readWatermark, wholeMinute } from './watermark.ts';

/** Takes what a tick could not finish. `send` resolves once the items can no longer be lost. */
export interface Queue {
  send(items: WorkItem[]): Promise<void>;
}

export interface TickOptions {
  /** Objects that are not done by then go to the queue. */
  stopAtMs: number;
  queue: Queue;
  /** Treat every object as due. */
  all?: boolean;
}

export interface TickSummary {
  paused: boolean;
  /** Set while the last valid settings stand in for invalid ones. */
  settingsProblem: string | undefined;
  counts: Record<'objects' | 'synced' | 'failing' | 'held' | 'queued' | 'fetched' | 'written', number>;
  failures: (ObjectId & { message: string })[];
}

// A page that waits on a slow source must not keep the later pages waiting for long.
const PAGE_WAIT_MS = SECOND_MS;
const CROWD = 150;
const CROWD_CHECK_MS = 100;

/** The scheduled resync: looks at every object, and fetches what is due. */
export class Ticker {
  readonly #runtime: Runtime;
  /** A run that is narrowed to one namespace leaves the Lease alone, and remembers its own progress. */
  #narrowedWatermarkMs: number | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  async tick({ stopAtMs, queue, all = false }: TickOptions): Promise<TickSummary> {
    const runtime = this.#runtime;
    const { clock, log } = runtime;
    const startedMs = clock();
    const { pass, settings, problem } = await openPass(runtime, { track: runtime.periodic, stopAtMs, afresh: true });
    if (!settings) throw problem;
    const counts = { objects: 0, synced: 0, failing: 0, held: 0, queued: 0, fetched: 0, written: 0 };
    const summary: TickSummary = { paused: !pass, settingsProblem: problem?.message, counts, failures: [] };
    if (!pass) {
      log('warn', 'The settings say paused, so this tick did nothing.', { reason: 'Paused' });
      return summary;
    }

    const toMs = wholeMinute(startedMs);
    const fromMs = this.#narrowedWatermarkMs ?? (await readWatermark(pass.cluster, startedMs)) ?? toMs - MINUTE_MS;
    const leftOver: WorkItem[] = [];
    await sweep(pass, all ? 'all' : { fromMs, toMs }, (result) => tally(result, summary, leftOver));
    if (!(await pass.isBraked())) {
      if (leftOver.length > 0) await queue.send(leftOver);
      if (runtime.namespace === undefined) await advanceWatermark(pass.cluster, toMs, clock());
      else this.#narrowedWatermarkMs = toMs;
    }
    log('info', 'Tick finished.', { ...counts, durationMs: clock() - startedMs });
    return summary;
  }

  /** Handles items from the queue. It throws if some remain, so that the queue delivers them again. */
  async work(items: WorkItem[], stopAtMs: number): Promise<void> {
    const { pass } = await openPass(this.#runtime, { track: this.#runtime.periodic, stopAtMs });
    if (!pass) return;
    const results = await Promise.all(
      items.flatMap(({ object, due }) => {
        const ours = pass.scope.resolve(object);
        return ours ? [reconcile(pass, { ...ours, isDue: due })] : [];
      }),
    );
    const remaining = results.filter(({ state }) => state === 'deferred').length;
    if (remaining > 0) throw new Failure('Unfinished', `${remaining} queued objects could not be handled yet.`);
  }
}

async function sweep(pass: Pass, due: Window | 'all', onResult: (result: Result) => void): Promise<void> {
  const { cluster, reads, scope, runtime } = pass;
  // Targets come first: every later read is then fit to update them.
  pass.listedTargets = { targets: await listTargets(pass), readAt: reads.now() };
  if (!scope.namespaces) await listNamespaces(cluster, reads);

  let unfinished = 0;
  const pagesUnderWay: Promise<unknown>[] = [];
  for (const kind of scope.kinds) {
    let startedAt = reads.now();
    for await (const page of objectPages(cluster, scope, kind)) {
      const readAt = reads.now();
      const ours = page.filter((object) => !isLeftToEvents(runtime, object));
      unfinished += ours.length;
      const handled = ours.map(async (object) => {
        const isDue = due === 'all' || isDueIn(scheduleOf(kind, object, runtime.clock()), due);
        const listed = { object, startedAt, readAt };
        onResult(await reconcile(pass, { kind, ref: refOf(kind.resource, object), isDue, listed }));
        unfinished--;
      });
      const wholePage = Promise.all(handled);
      pagesUnderWay.push(wholePage);
      await within<unknown>(PAGE_WAIT_MS, wholePage, () => undefined);
      // While it is the API server that they wait for, more objects would only wait too, and go stale.
      const isCrowded = (): boolean => unfinished > CROWD && cluster.hasWritesWaiting;
      while (isCrowded()) await sleep(CROWD_CHECK_MS);
      startedAt = reads.now();
    }
  }
  await Promise.all(pagesUnderWay);
}

/** During a burst of events a tick would race them for each new object. The next tick takes any that they miss. */
function isLeftToEvents({ batchesUnderWay, clock }: Runtime, { metadata, status }: CustomObject): boolean {
  return (
    batchesUnderWay > 0 && status === undefined && clock() - Date.parse(metadata.creationTimestamp ?? '') < MINUTE_MS
  );
}

async function listTargets({ cluster, key, scope }: Pass): Promise<Map<string, LiveTarget>> {
  const targets = new Map<string, LiveTarget>();
  for (const selection of [SECRET, CONFIG_MAP].flatMap((resource) => scope.selections(resource))) {
    for await (const page of cluster.pages<DataObject>({ ...selection, labelSelector: `${MANAGED}=true` })) {
      for (const object of page) {
        const ref = refOf(selection.resource, object);
        targets.set(keyOf(ref), summarise(key, ref, object));
      }
    }
  }
  return targets;
}

function tally(
  { job, state, message = '', fetched, written }: Result,
  summary: TickSummary,
  leftOver: WorkItem[],
): void {
  if (state === 'gone') return;
  const { counts, failures } = summary;
  counts.objects++;
  counts[state === 'deferred' ? 'queued' : state]++;
  counts.fetched += Number(fetched);
  counts.written += written.length;
  if (state === 'failing') failures.push({ ...idOf(job.ref), message });
  if (state === 'deferred') leftOver.push({ object: idOf(job.ref), due: job.isDue });
}
