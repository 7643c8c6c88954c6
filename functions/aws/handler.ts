import type { LambdaFunctionURLEvent, LambdaFunctionURLResult, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { createInvocations } from '../../shared/app/invocations.ts';
import type { OpenCall } from '../../shared/app/routes.ts';
import { parseJson } from '../../shared/base/json.ts';
import { jsonLogger, type Logger } from '../../shared/base/log.ts';
import { headersOf, type JsonAnswer } from '../../shared/http/listen.ts';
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
export const events = overUrl((call) => invocations.call(call));

/** Behind a URL of its own, which is open to all. */
export const announce = overUrl((call) => invocations.announce(call));

function overUrl(
  handle: (call: OpenCall) => Promise<JsonAnswer>,
): (event: LambdaFunctionURLEvent) => Promise<LambdaFunctionURLResult> {
  return async ({ requestContext, rawPath: path, headers, body = '', isBase64Encoded }) => {
    const { method } = requestContext.http;
    const answer = await handle({
      method,
      path,
      headers,
      body: Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8'),
    });
    return { statusCode: answer.status, headers: headersOf(answer), body: JSON.stringify(answer.json) };
  };
}

export function tick(): Promise<void> {
  return invocations.tick();
}

export async function work({ Records }: SQSEvent): Promise<SQSBatchResponse> {
  const outcomes = await Promise.allSettled(Records.map(({ body }) => invocations.work(parseJson(body))));
  const failed = Records.filter((_, index) => outcomes[index]?.status === 'rejected');
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}
