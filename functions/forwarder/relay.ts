import type { IncomingMessage, Server } from 'node:http';
import { errorFields } from '../../shared/base/failure.ts';
import type { Logger } from '../../shared/base/log.ts';
import { SECOND_MS } from '../../shared/base/time.ts';
import { listen, type ListenAddress, type TextAnswer } from '../../shared/http/listen.ts';
import { remembered } from '../../shared/http/remembered.ts';
import { readBody } from '../../shared/http/transport.ts';
import { MAX_BATCH_BYTES, type Receiver } from '../../shared/wire/protocol.ts';
import { CERTIFICATE_PATH, RELAYED_PATHS, textReply, type Relayed } from '../../shared/wire/relay.ts';

export interface RelayOptions {
  address: ListenAddress;
  receiver: Pick<Receiver, 'relay'>;
  log: Logger;
  signal: AbortSignal;
}

// Each call to the function costs money, and callers cannot be told apart, so the limit is for all together.
const CALLS_PER_SECOND = 2;
const BURST = 20;
// One call can take seconds of the processor that unseals too.
const MOST_UNDER_WAY = 8;
const CERTIFICATE_MS = 2 * SECOND_MS;
const UNAVAILABLE = textReply(503, "keyferry's function did not answer. The forwarder's log says why.");

/** Passes kubeseal's calls on to the function, which alone has the private keys. */
export function serveRelay({ address, receiver, log, signal }: RelayOptions): Promise<Server> {
  const relay = (path: string, body: Buffer): Promise<Relayed> =>
    receiver.relay(path, body).catch((error: unknown) => {
      log('error', 'A call from kubeseal was not answered.', errorFields(error));
      return UNAVAILABLE;
    });
  const certificate = remembered(CERTIFICATE_MS, () => relay(CERTIFICATE_PATH, Buffer.from('{}')));
  const mayCall = rateLimit();
  let underWay = 0;

  const reply = async (request: IncomingMessage): Promise<Relayed> => {
    // kubeseal adds its --request-timeout as a query.
    const [path = ''] = (request.url ?? '').split('?');
    if (path === CERTIFICATE_PATH) return certificate();
    if (!RELAYED_PATHS.includes(path)) return textReply(404, `Only ${RELAYED_PATHS.join(', ')} are served.`);
    if (request.method !== 'POST') return textReply(405, 'Post one SealedSecret.');
    if (!mayCall()) return textReply(429, `limit exceeded: ${CALLS_PER_SECOND} calls a second.`);
    const body = await readBody(request, MAX_BATCH_BYTES);
    if (!body) return textReply(413, `A SealedSecret may have ${MAX_BATCH_BYTES} bytes here.`);
    if (body.length === 0) return textReply(400, 'The body is empty.');
    if (underWay >= MOST_UNDER_WAY) return textReply(429, `limit exceeded: ${MOST_UNDER_WAY} calls at once.`);
    underWay++;
    return relay(path, body).finally(() => underWay--);
  };

  return listen(address, signal, async (request): Promise<TextAnswer> => {
    const relayed = await reply(request);
    // With this header kubeseal waits and tries again.
    const isPassing = relayed.status === 429 || relayed === UNAVAILABLE;
    const headers = { 'content-type': relayed.contentType, ...(isPassing && { 'retry-after': '1' }) };
    return { status: relayed.status, headers, text: relayed.body };
  });
}

function rateLimit(): () => boolean {
  let tokens = BURST;
  let countedMs = performance.now();
  return () => {
    const nowMs = performance.now();
    tokens = Math.min(BURST, tokens + ((nowMs - countedMs) / SECOND_MS) * CALLS_PER_SECOND);
    countedMs = nowMs;
    if (tokens < 1) return false;
    tokens--;
    return true;
  };
}
