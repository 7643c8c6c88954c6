import { AsyncLocalStorage } from 'node:async_hooks';
import { app, type InvocationContext } from '@azure/functions';
import { createInvocations } from '../../shared/app/invocations.ts';
import { jsonLogger } from '../../shared/base/log.ts';
import { cloudConnection } from '../cloud/cluster-access.ts';
import { azureIdentity } from '../identity/azure.ts';
import { azureAccess } from './cluster.ts';

// Only what is logged through an invocation's context keeps its level and its operation in Application Insights.
const invocation = new AsyncLocalStorage<InvocationContext>();
const log = jsonLogger((line, level) => (invocation.getStore() ?? console)[level](line));

const invocations = createInvocations(
  { connection: cloudConnection(azureAccess, log), clock: Date.now, log, identities: { azure: azureIdentity } },
  async (messages) => (await import('./queue.ts')).enqueue(messages),
);

app.http('events', {
  route: 'v1/{call}',
  methods: ['GET', 'POST'],
  authLevel: 'function',
  handler: (request, context) =>
    invocation.run(context, async () => {
      const { status, json } = await invocations.call({
        method: request.method,
        path: new URL(request.url).pathname,
        body: Buffer.from(await request.arrayBuffer()),
      });
      return { status, jsonBody: json };
    }),
});

app.timer('tick', {
  schedule: '0 * * * * *',
  // A tick makes up for missed ones by itself.
  useMonitor: false,
  handler: (_timer, context) => invocation.run(context, () => invocations.tick()),
});

app.storageQueue('work', {
  queueName: 'keyferry-work',
  connection: 'AzureWebJobsStorage',
  handler: (message, context) => invocation.run(context, () => invocations.work(message)),
});
