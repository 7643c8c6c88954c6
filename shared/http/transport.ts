import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https, { type AgentOptions, type RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { errorCode, Failure } from '../base/failure.ts';
import { SECOND_MS } from '../base/time.ts';

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Limits {
  /** Covers the whole exchange, so a reply that trickles in cannot outlast it. */
  timeoutMs: number;
  maxBytes: number;
}

/** No complete reply arrived. */
export class TransportFailure extends Failure {}

// Below the idle limit of the clouds' load balancers.
const IDLE_CONNECTION_MS = 50 * SECOND_MS;

/** Request options for the origin of `url`, with a pool of kept-alive connections. */
export function keptAlive(url: URL, tls: AgentOptions = {}): RequestOptions {
  const { protocol, hostname, port } = urlToHttpOptions(url);
  const { Agent } = protocol === 'https:' ? https : http;
  return { protocol, hostname, port, agent: new Agent({ ...tls, keepAlive: true, timeout: IDLE_CONNECTION_MS }) };
}

export function startRequest(options: RequestOptions): http.ClientRequest {
  return (options.protocol === 'https:' ? https : http).request(options);
}

export function unreachable(options: RequestOptions, problem: string): TransportFailure {
  return new TransportFailure('Unreachable', `${originOf(options)} ${problem}. Check the address and the network.`);
}

/** One request and its whole reply. Redirects are returned, never followed. */
export function exchange(options: RequestOptions, body: string | undefined, limits: Limits): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const request = startRequest(options);
    let isSettled = false;
    let hasReply = false;
    const settle = (outcome: Reply | Promise<Reply> | TransportFailure): void => {
      isSettled = true;
      clearTimeout(timer);
      if (!(outcome instanceof TransportFailure)) return resolve(outcome);
      request.destroy();
      reject(outcome);
    };
    const timer = setTimeout(
      () => settle(unreachable(options, `did not answer within ${limits.timeoutMs / SECOND_MS} s`)),
      limits.timeoutMs,
    );
    request.on('error', (error) => {
      if (isSettled) return;
      // A server may close an idle connection just as we reuse it, above all after a function was frozen.
      const wasStale = request.reusedSocket && !hasReply && ['ECONNRESET', 'EPIPE'].includes(errorCode(error));
      settle(wasStale ? exchange(options, body, limits) : connectionFailure(options, error));
    });
    request.on('response', (response: IncomingMessage) => {
      hasReply = true;
      readBody(response, limits.maxBytes).then(
        (bytes) =>
          settle(
            bytes === undefined
              ? new TransportFailure('ReplyTooLarge', `${originOf(options)} sent over ${limits.maxBytes} bytes.`)
              : { status: response.statusCode ?? 0, headers: response.headers, body: bytes },
          ),
        () => settle(unreachable(options, 'broke off its reply')),
      );
    });
    request.end(body);
  });
}

export function connectionFailure(options: RequestOptions, error: unknown): TransportFailure {
  const code = errorCode(error);
  if (!/CERT|UNABLE_TO_/.test(code)) return unreachable(options, `cannot be reached (${code})`);
  const message = `The certificate of ${originOf(options)} is not trusted (${code}). Check the CA and the host name.`;
  return new TransportFailure('UntrustedServer', message);
}

/** The whole stream, or undefined as soon as it passes `maxBytes`. */
export function readBody(stream: Readable, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    stream.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    stream.on('end', () => resolve(Buffer.concat(chunks)));
    stream.on('error', reject);
  });
}

export function isSuccess(reply: Reply): boolean {
  return reply.status >= 200 && reply.status < 300;
}

/** The wait that a `Retry-After` header in seconds asks for. */
export function retryAfterMs(reply: Reply): number | undefined {
  const seconds = reply.headers['retry-after'];
  return seconds !== undefined && /^\d+$/.test(seconds) ? Number(seconds) * SECOND_MS : undefined;
}

function originOf({ protocol, hostname, port }: RequestOptions): string {
  return `${protocol}//${hostname}${port ? `:${port}` : ''}`;
}
