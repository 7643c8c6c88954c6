import type { LambdaFunctionURLEvent, LambdaFunctionURLResult, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { createInvocations } from '../../shared/app/invocations.ts';
import { parseJson } from '../../shared/base/json.ts';
import { jsonLogger, type Logger } from '../../shared/base/log.ts';
import { cloudConnection } from '../cloud/cluster-access.ts';
import { awsIdentity } from '../identity/aws.ts';
import { awsAccess } from './cluster.ts';

// Lambda's JSON log format takes a line from stdout as it is, if it has a timestamp and a level.
const log: Logger = jsonLogger(
  (line) => process.stdout.write(`${line}\n`),
  (level) => ({ level: level.toUpperCase() }),
);

const invocations = createInvocations(
  { connection: cloudConnection(awsAccess, log), clock: Date.now, log, identities: { aws: awsIdentity } },
  async (messages) => (await import('./queue.ts')).enqueue(messages),
);

/** Behind the function URL, which has checked the caller's signature. */
export async function events(event: LambdaFunctionURLEvent): Promise<LambdaFunctionURLResult> {
  const { status, json } = await invocations.call({
    method: event.requestContext.http.method,
    path: event.rawPath,
    body: Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'),
  });
  return { statusCode: status, headers: { 'content-type': 'application/json' }, body: JSON.stringify(json) };
}

export function tick(): Promise<void> {
  return invocations.tick();
}

export async function work({ Records }: SQSEvent): Promise<SQSBatchResponse> {
  const outcomes = await Promise.allSettled(Records.map(({ body }) => invocations.work(parseJson(body))));
  const failed = Records.filter((_, index) => outcomes[index]?.status === 'rejected');
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}
