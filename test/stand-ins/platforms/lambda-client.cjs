// The least that a Lambda runtime does. `npm run test:deploy` has AWS's own client in its place.
const { request } = require('node:http');
const { text } = require('node:stream/consumers');

/** @type {(path: string, body?: object) => Promise<import('node:http').IncomingMessage>} */
const send = (path, body) =>
  new Promise((resolve) => {
    const url = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/${path}`;
    request(url, { method: body ? 'POST' : 'GET' }, resolve).end(JSON.stringify(body));
  });

async function serve() {
  const [file, name = ''] = (process.env._HANDLER ?? '').split('.');
  const handler = (await import(`${process.env.LAMBDA_TASK_ROOT}/${file}.js`))[name];
  for (;;) {
    const next = await send('next');
    const id = String(next.headers['lambda-runtime-aws-request-id']);
    const reply = await handler(JSON.parse(await text(next)), { awsRequestId: id }).then(
      (/** @type {object} */ result) => send(`${id}/response`, result ?? {}),
      (/** @type {Error} */ error) => send(`${id}/error`, { errorMessage: error.message }),
    );
    reply.resume();
  }
}

void serve();
