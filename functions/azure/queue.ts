import { QueueClient } from '@azure/storage-queue';
import pMap from 'p-map';
import { SECOND_MS } from '../../shared/base/time.ts';
import { variable } from '../cloud/environment.ts';
import { queueFailure } from '../cloud/queue-failure.ts';
import { azureCredential } from '../identity/azure.ts';

const PARALLEL_SENDS = 8;
const SEND_LIMIT_MS = 30 * SECOND_MS;

/** Not an output binding: that sends after the function has returned, when the tick's Lease has already moved. */
export async function enqueue(messages: string[]): Promise<void> {
  const client = new QueueClient(variable('KEYFERRY_QUEUE'), azureCredential());
  const abortSignal = AbortSignal.timeout(SEND_LIMIT_MS);
  // The queue trigger decodes base64.
  const send = (text: string): Promise<unknown> =>
    client.sendMessage(Buffer.from(text).toString('base64'), { abortSignal });
  await pMap(messages, send, { concurrency: PARALLEL_SENDS }).catch(queueFailure);
}
