import { fieldsOf } from '../../shared/base/json.ts';
import { TransportFailure } from '../../shared/http/transport.ts';

/**
 * Rewords what a cloud's SDK throws. Its message may hold a token or a request id, so only codes are kept.
 * It counts as a transport failure, since the request that needed the SDK was never made.
 */
export function sdkFailure(reason: string, problem: string, remedy: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof TransportFailure) throw error;
    const { name, code, status, statusCode, $metadata, message } = fieldsOf(error);
    const entraCode = /AADSTS\d+/.exec(String(message))?.[0];
    const codes = [name, code, status ?? statusCode ?? fieldsOf($metadata).httpStatusCode, entraCode]
      .map(String)
      .filter((text) => /^[\w.]{1,60}$/.test(text) && !['undefined', 'Error'].includes(text));
    throw new TransportFailure(
      reason,
      `${problem}${codes.length > 0 ? ` (${[...new Set(codes)].join(' ')})` : ''}. ${remedy}`,
    );
  };
}
