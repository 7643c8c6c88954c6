import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import { chunks } from '../../shared/base/chunks.ts';
import { variable } from '../cloud/environment.ts';
import { queueCall } from '../cloud/queue-call.ts';

const MESSAGES_PER_BATCH = 10;
// By default the queue URL would override an endpoint from the environment, such as a FIPS one.
const client = new SQSClient({ useQueueUrlAsEndpoint: false });

export async function enqueue(messages: string[]): Promise<void> {
  const QueueUrl = variable('KEYFERRY_QUEUE');
  const sendBatch = async (batch: string[]): Promise<void> => {
    const Entries = batch.map((MessageBody, index) => ({ Id: String(index), MessageBody }));
    const { Failed: [refused] = [] } = await client.send(new SendMessageBatchCommand({ QueueUrl, Entries }));
    // A batch is answered with 200 even when some of it was not stored.
    if (refused) throw Object.assign(new Error(), { code: refused.Code });
  };
  await Promise.all(chunks(messages, MESSAGES_PER_BATCH).map((batch) => queueCall(sendBatch(batch))));
}
