import { createHash, timingSafeEqual } from 'node:crypto';
import type { Server } from 'node:http';
import type { Engine } from '../../shared/app/app.ts';
import { INVOCATION_MS } from '../../shared/app/invocations.ts';
import { answer, answerAnnouncement, refusal } from '../../shared/app/routes.ts';
import type { Logger } from '../../shared/base/log.ts';
import { listen, urlOf, type ListenAddress } from '../../shared/http/listen.ts';
import { readBody } from '../../shared/http/transport.ts';
import { MAX_BATCH_BYTES } from '../../shared/wire/protocol.ts';

export interface ServerOptions {
  address: ListenAddress;
  token: string;
  log: Logger;
  signal: AbortSignal;
}

/** The function over plain HTTP, for callers that have the shared token. */
export function serveFunction(engine: Engine, { address, token, log, signal }: ServerOptions): Promise<Server> {
  const expected = sha256(`Bearer ${token}`);
  return listen(address, signal, async (request) => {
    const { method = '', url = '', headers } = request;
    if (!timingSafeEqual(sha256(headers.authorization ?? ''), expected)) {
      return refusal(401, 'The token is not the one that this function was started with.');
    }
    const stopAtMs = Date.now() + INVOCATION_MS;
    return answer(engine, log, { method, path: url, body: await readBody(request, MAX_BATCH_BYTES), stopAtMs });
  });
}

/** The endpoint for announcements, at an address of its own since it is open to all. */
export async function serveAnnouncements(
  engine: Engine,
  { address, log, signal }: Omit<ServerOptions, 'token'>,
): Promise<void> {
  const server = await listen(address, signal, async (request) => {
    const { method = '', url = '', headers } = request;
    return answerAnnouncement(engine, log, {
      method,
      path: url,
      headers,
      body: await readBody(request, MAX_BATCH_BYTES),
    });
  });
  log('info', 'Serving announcements.', { url: `${urlOf(server)}/announce` });
}

// Equal lengths let the comparison take constant time.
function sha256(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
