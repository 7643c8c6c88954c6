import { http, type Response } from '@google-cloud/functions-framework';
import { createInvocations } from '../../shared/app/invocations.ts';
import { fieldsOf, parseJson } from '../../shared/base/json.ts';
import { jsonLogger } from '../../shared/base/log.ts';
import { cloudConnection, fromBase64 } from '../cloud/cluster-access.ts';
import { gcpIdentity } from '../identity/gcp.ts';
import { gcpAccess } from './cluster.ts';
import { enqueue } from './queue.ts';
import { runWithoutDomains } from './without-domains.ts';

const LEVEL_FIELDS = {
  info: { severity: 'INFO' },
  warn: { severity: 'WARNING' },
  // Error Reporting takes an entry without a stack trace only if it has this type.
  error: {
    severity: 'ERROR',
    '@type': 'type.googleapis.com/google.devtools.clouderrorreporting.v1beta1.ReportedErrorEvent',
  },
};

const log = jsonLogger(
  (line) => process.stdout.write(`${line}\n`),
  (level) => LEVEL_FIELDS[level],
);

const invocations = createInvocations(
  { connection: cloudConnection(gcpAccess, log), clock: Date.now, log, identities: { gcp: gcpIdentity } },
  enqueue,
);

runWithoutDomains();

// Each is a service of its own, and Cloud Run has checked the caller's ID token.
http('events', async ({ method, path, rawBody = Buffer.of() }, response) => {
  const { status, json } = await invocations.call({ method, path, body: rawBody });
  response.status(status).json(json);
});

// This one is open to all.
http('announce', async ({ method, path, headers, rawBody = Buffer.of() }, response) => {
  const answer = await invocations.announce({ method, path, headers, body: rawBody });
  response.status(answer.status).set(answer.headers).json(answer.json);
});

http('tick', (_request, response) => acknowledge(invocations.tick(), response));

http('work', ({ body }, response) => {
  const { data } = fieldsOf(fieldsOf(body).message);
  return acknowledge(invocations.work(parseJson(fromBase64(data))), response);
});

/** Cloud Scheduler and a Pub/Sub push subscription both go by the status alone. */
async function acknowledge(work: Promise<void>, response: Response): Promise<void> {
  const status = await work.then(
    () => 204,
    () => 503,
  );
  response.status(status).end();
}
