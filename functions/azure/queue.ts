import { QueueClient } from '@azure/storage-queue';
import pMap from 'p-map';

import { variable } from '../cloud/environment.ts';
import { queueCall } from '../cloud/queue-call.ts';
import { azureCredential } from '../identity/azure.ts';

const PARALLEL_SENDS = 8;

/** Not an output binding: that sends after the function has returned, when the tick's Lease has already moved. */
export async function enqueue(messages: string[]): Promise<void> {
  const client = new QueueClient(variable('KEYFERRY_QUEUE'), azureCredential());

  // The queue trigger decodes base64.
  const send = (text: string): Promise<unknown> => queueCall(client.sendMessage(Buffer.from(text).toString('base64')));
  await pMap(messages, send, { concurrency: PARALLEL_SENDS });
}
