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
  headers?: Record<string, string>;
}

export function headersOf({ headers }: JsonAnswer): Record<string, string> {
  return { 'content-type': 'application/json', ...headers };
}

export interface TextAnswer {
  status: number;
  headers: Record<string, string>;
  text: string;
}

/** Serves until the signal aborts. */
export async function listen(
  { host, port }: ListenAddress,
  signal: AbortSignal,
  handle: (request: IncomingMessage) => JsonAnswer | Promise<JsonAnswer | TextAnswer>,
): Promise<Server> {
  const server = createServer({ keepAliveTimeout: MINUTE_MS, requestTimeout: MINUTE_MS }, (request, response) => {
    Promise.resolve(handle(request)).then(
      (answer) => {
        const { status, headers, text } =
          'text' in answer ? answer : { ...answer, headers: headersOf(answer), text: JSON.stringify(answer.json) };
        // A body that was refused unread would otherwise be read to its end.
        const connection = request.complete || status < 400 ? 'keep-alive' : 'close';
        response.writeHead(status, { ...headers, connection }).end(text);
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
