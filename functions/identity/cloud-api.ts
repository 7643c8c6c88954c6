import type { RequestOptions } from 'node:https';
import { fieldsOf, parseJson } from '../../shared/base/json.ts';
import { SECOND_MS } from '../../shared/base/time.ts';
import { exchange, isSuccess, keptAlive, TransportFailure, type Limits } from '../../shared/http/transport.ts';

export interface SignableRequest {
  method: 'GET' | 'POST';
  url: URL;
  body?: string;
}

/** Gives the headers that say who is calling. */
export type Signer = (request: SignableRequest) => Promise<Record<string, string>>;

const LIMITS: Limits = { timeoutMs: 15 * SECOND_MS, maxBytes: 4 * 1024 * 1024 };
const pools = new Map<string, RequestOptions>();

export function bearer(token: () => Promise<string>): Signer {
  return async () => ({ authorization: `Bearer ${await token()}` });
}

/**
 * One JSON call to a cloud's own API, at an address from the deployment. A client library for each
 * would cost more at every cold start than the call does. `action` completes "refused to".
 */
export async function callCloud(
  action: string,
  request: SignableRequest,
  sign: Signer,
): Promise<Record<string, unknown>> {
  const { method, url, body } = request;
  const pool = pools.get(url.origin) ?? keptAlive(url);
  pools.set(url.origin, pool);
  const headers = { ...(await sign(request)), ...(body && { 'content-type': 'application/json' }) };
  const reply = await exchange({ ...pool, method, path: url.pathname + url.search, headers }, body, LIMITS);
  const json = parseJson(reply.body);
  if (isSuccess(reply) && json !== undefined) return fieldsOf(json);
  const remedy =
    reply.status >= 500 || reply.status === 429
      ? "Check the cloud's status"
      : "Check that it exists, and keyferry's role";
  throw new TransportFailure(
    'CloudError',
    `${url.origin} refused to ${action} ${url.pathname} (HTTP ${reply.status}). ${remedy}.`,
  );
}
