import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { errorCode, Failure } from '../base/failure.ts';
import { MINUTE_MS } from '../base/time.ts';

export interface ListenAddress {
  /** Every address, if absent. */
  host: string | undefined;
  port: number;
}

export interface JsonAnswer {
  status: number;
  json: object;
}

/** Serves JSON until the signal aborts. */
export async function listen(
  { host, port }: ListenAddress,
  signal: AbortSignal,
  handle: (request: IncomingMessage) => JsonAnswer | Promise<JsonAnswer>,
): Promise<Server> {
  const server = createServer({ keepAliveTimeout: MINUTE_MS }, (request, response) => {
    Promise.resolve(handle(request)).then(
      ({ status, json }) => {
        // A body that was refused unread would otherwise be read to its end.
        const connection = request.complete || status < 400 ? 'keep-alive' : 'close';
        response.writeHead(status, { 'content-type': 'application/json', connection }).end(JSON.stringify(json));
      },
      () => response.destroy(),
    );
  });
  await once(server.listen({ host, port, signal }), 'listening').catch((error: unknown) => {
    throw new Failure('CannotListen', `Cannot listen on ${host ?? ''}:${port} (${errorCode(error)}).`);
  });
  return server;
}

export function urlOf(server: Server): string {
  const { address, family, port } = server.address() as AddressInfo;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}
