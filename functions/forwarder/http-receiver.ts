import { Failure } from '../../shared/base/failure.ts';
import { fieldsOf, parseJson } from '../../shared/base/json.ts';
import { quote } from '../../shared/base/text.ts';
import { SECOND_MS } from '../../shared/base/time.ts';
import { exchange, isSuccess, keptAlive, type Limits } from '../../shared/http/transport.ts';
import {
  BATCH_CONTENT_TYPE,
  EVENTS_PATH,
  WATCHES_PATH,
  type BatchReply,
  type Receiver,
  type WatchPlan,
} from '../../shared/wire/protocol.ts';

const LIMITS: Limits = { timeoutMs: 75 * SECOND_MS, maxBytes: 32 * 1024 * 1024 };

/** The function at `url`, called with a shared token. */
export function httpReceiver(url: URL, token: string): Receiver {
  const options = keptAlive(url);
  const basePath = url.pathname.replace(/\/$/, '');
  const call = async <T>(path: string, expectedList: keyof T & string, body?: string): Promise<T> => {
    const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': BATCH_CONTENT_TYPE }) };
    const reply = await exchange(
      { ...options, method: body ? 'POST' : 'GET', path: basePath + path, headers },
      body,
      LIMITS,
    );
    const json = fieldsOf(parseJson(reply.body));
    if (isSuccess(reply) && Array.isArray(json[expectedList])) return json as T;
    const detail = typeof json.error === 'string' ? quote(json.error) : 'not as a keyferry function does';
    throw new Failure('FunctionError', `${url.origin} answered HTTP ${reply.status}, ${detail}`);
  };
  return {
    watches: () => call<WatchPlan>(WATCHES_PATH, 'watches'),
    deliver: (events) => call<BatchReply>(EVENTS_PATH, 'results', JSON.stringify(events)),
  };
}
