import { fieldsOf } from '../../shared/base/json.ts';
import { SECOND_MS, within } from '../../shared/base/time.ts';
import { TransportFailure } from '../../shared/http/transport.ts';

export type SdkCall = <T>(work: Promise<T>) => Promise<T>;

// The SDKs wait for ever by default, as in a subnet with no route out.
const LIMIT_MS = 15 * SECOND_MS;

/**
 * Bounds a call to a cloud's SDK, and rewords what it throws: that may hold a token or a request id, so only codes
 * are kept. It counts as a transport failure, since the request that needed the SDK was never made.
 */
export function sdkCall(reason: string, problem: string, remedy: string): SdkCall {
  const fail = (detail: string): never => {
    throw new TransportFailure(reason, `${problem}${detail && ` (${detail})`}. ${remedy}`);
  };
  return (work) =>
    within(
      LIMIT_MS,
      work.catch((error: unknown) => fail(codesOf(error))),
      () => fail(`no answer within ${LIMIT_MS / SECOND_MS} s`),
    );
}

function codesOf(error: unknown): string {
  const { name, code, status, statusCode, $metadata, message } = fieldsOf(error);
  const entraCode = /AADSTS\d+/.exec(String(message))?.[0];
  const codes = [name, code, status ?? statusCode ?? fieldsOf($metadata).httpStatusCode, entraCode]
    .map(String)
    .filter((text) => /^[\w.]{1,60}$/.test(text) && !['undefined', 'Error'].includes(text));
  return [...new Set(codes)].join(' ');
}
