import { errorFields } from '../base/failure.ts';
import type { Logger } from '../base/log.ts';
import { SECOND_MS } from '../base/time.ts';
import type { Dependencies } from '../engine/runtime.ts';
import type { JsonAnswer } from '../http/listen.ts';
import { fromMessage, toMessages } from '../wire/queue-messages.ts';
import { createApp } from './app.ts';
import { answer, answerAnnouncement, type HttpCall, type OpenCall } from './routes.ts';

/** How long one invocation works. A platform's own limit must leave room after it, for the queue and the reply. */
export const INVOCATION_MS = 50 * SECOND_MS;

export const TICK_FAILED = 'A tick did not finish. The next one covers for it.';

/** The things that a platform invokes a function for. A rejection has been logged, and is safe to publish. */
export interface Invocations {
  call(call: Omit<HttpCall, 'stopAtMs'>): Promise<JsonAnswer>;
  announce(call: OpenCall): Promise<JsonAnswer>;
  tick(): Promise<void>;
  /** One queue message, parsed as JSON. If this rejects, the queue must deliver it again. */
  work(message: unknown): Promise<void>;
}

/** `enqueue` resolves once the queue has stored every message. */
export function createInvocations(
  dependencies: Dependencies,
  enqueue: (messages: string[]) => Promise<void>,
): Invocations {
  const { clock, log } = dependencies;
  const engine = createApp(dependencies);
  const deadline = (): number => clock() + INVOCATION_MS;
  return {
    call: (call) => answer(engine, log, { ...call, stopAtMs: deadline() }),
    announce: (call) => answerAnnouncement(engine, log, call),
    tick: () =>
      logged(log, TICK_FAILED, () =>
        engine.tick({ stopAtMs: deadline(), queue: { send: (items) => enqueue(toMessages(items)) } }),
      ),
    work: (message) =>
      logged(log, 'A queue message was not handled.', () => engine.work(fromMessage(message), deadline())),
  };
}

// Platforms print whatever a function throws, and a foreign error may quote a value.
async function logged(log: Logger, message: string, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const fields = errorFields(error);
    log('error', message, fields);
    throw new Error(fields.cause);
  }
}
