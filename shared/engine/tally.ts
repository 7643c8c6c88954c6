import { kubernetesTime } from '../base/time.ts';
import { describe, idOf, keyOf, type ObjectId } from '../cluster/resources.ts';
import type { WorkItem } from '../wire/protocol.ts';
import { readFailureMark, scheduleOf } from './failure-mark.ts';
import { Gauges } from './gauges.ts';
import { logFields } from './report.ts';
import type { Runtime } from './runtime.ts';
import { isDueIn, reminderSchedule, type Window } from './schedule.ts';
import type { Swept } from './sweep.ts';

export type Counts = Record<'objects' | 'synced' | 'failing' | 'held' | 'queued' | 'fetched' | 'written', number>;

export function noCounts(): Counts {
  return { objects: 0, synced: 0, failing: 0, held: 0, queued: 0, fetched: 0, written: 0 };
}

/** What one tick has found so far. */
export class Tally {
  readonly counts = noCounts();
  readonly failures: (ObjectId & { message: string })[] = [];
  readonly leftOver: WorkItem[] = [];
  readonly gauges: Gauges;
  readonly #runtime: Runtime;
  readonly #window: Window;

  constructor(runtime: Runtime, window: Window) {
    this.#runtime = runtime;
    this.#window = window;
    this.gauges = new Gauges(runtime.clock);
  }

  add(swept: Swept): void {
    const { job, state, fetched, written } = swept.result;
    if (state === 'gone') return;
    this.counts.objects++;
    this.counts[state === 'deferred' ? 'queued' : state]++;
    this.counts.fetched += Number(fetched);
    this.counts.written += written.length;
    if (state === 'failing') this.#addFailing(swept);
    if (state === 'deferred') this.#addDeferred(swept);
    if (swept.expiries.length === 0) return;
    // A target that was dropped from the spec stays behind, and nobody waits for it to be renewed.
    const wanted = new Set(job.kind.references(swept.object).targets.map(keyOf));
    for (const { ref, changedData } of written) if (changedData) wanted.delete(keyOf(ref));
    for (const { ref, validity } of swept.expiries) if (wanted.has(keyOf(ref))) this.gauges.noteValidity(ref, validity);
  }

  #addFailing({ object, result: { job, message = '' } }: Swept): void {
    const { clock, log } = this.#runtime;
    this.failures.push({ ...idOf(job.ref), message });
    const mark = readFailureMark(object, clock());
    if (!mark) return;
    this.gauges.noteOverdue(job.ref, mark.sinceMs);
    if (!isDueIn(reminderSchedule(mark.sinceMs), this.#window)) return;
    log('warn', `${describe(job.ref)} is still failing: ${message}`, {
      ...logFields(job.ref),
      reason: job.kind.health(object)?.reason,
      since: kubernetesTime(mark.sinceMs),
    });
  }

  #addDeferred({ object, result: { job } }: Swept): void {
    const nowMs = this.#runtime.clock();
    this.leftOver.push({ object: idOf(job.ref), due: job.isDue });
    const waitingSinceMs =
      object.status === undefined
        ? Date.parse(object.metadata.creationTimestamp ?? '')
        : (readFailureMark(object, nowMs)?.sinceMs ?? scheduleOf(job.kind, object, nowMs)(this.#window.fromMs).atMs);
    this.gauges.noteOverdue(job.ref, waitingSinceMs);
  }
}
