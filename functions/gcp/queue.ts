import { chunks } from '../../shared/base/chunks.ts';
import { variable } from '../cloud/environment.ts';
import { bearer, callCloud } from '../identity/cloud-api.ts';
import { gcpAccessToken } from '../identity/gcp.ts';

// A request may hold 10 MB.
const MESSAGES_PER_REQUEST = 100;

export async function enqueue(messages: string[]): Promise<void> {
  const url = new URL(`https://pubsub.googleapis.com/v1/${variable('KEYFERRY_QUEUE')}:publish`);
  for (const batch of chunks(messages, MESSAGES_PER_REQUEST)) {
    const body = JSON.stringify({ messages: batch.map((text) => ({ data: Buffer.from(text).toString('base64') })) });
    await callCloud('call', { method: 'POST', url, body }, bearer(gcpAccessToken));
  }
}
