import { Failure } from '../../base/failure.ts';
import { fieldsOf, parseJson } from '../../base/json.ts';
import type { Remote } from '../../http/outbound.ts';
import type { Reply } from '../../http/transport.ts';

/** We have no token that the server accepts. */
export class LoginFailure extends Failure {}

export function bodyOf(reply: Reply): Record<string, unknown> {
  return fieldsOf(parseJson(reply.body));
}

/** For a reply that has no meaning of its own on this route. The body is never quoted: it may hold anything. */
export function unexpected({ origin }: Remote, request: string, { status }: Reply): Failure {
  const answered = `${origin} answered ${request} with`;
  if (status === 429) return new Failure('RateLimited', `${answered} HTTP 429. Raise its limit or resyncInterval.`);
  if (status >= 500) return new Failure('SourceError', `${answered} HTTP ${status}. Check that server.`);
  if (status >= 300 && status < 400) {
    return new Failure(
      'Redirected',
      `${answered} a redirect, which is never followed. Put the final address in hostAPI.`,
    );
  }
  const what = status < 300 ? 'something other than the expected JSON' : `HTTP ${status}`;
  return new Failure(
    'UnexpectedReply',
    `${answered} ${what}. Check hostAPI, and kms.dialects in the keyferry settings.`,
  );
}

/** Undefined unless the JSON value is text that converts to bytes without loss. */
export function valueBytes(value: unknown): Buffer | undefined {
  return typeof value === 'string' && value.isWellFormed() ? Buffer.from(value) : undefined;
}

/** Infisical's 404 says when it is for the route itself. One with no message is not its own. */
export function isUnknownRoute(reply: Reply): boolean {
  const { message } = bodyOf(reply);
  return reply.status === 404 && (typeof message !== 'string' || message.startsWith('Route '));
}

export function writeFailure(remote: Remote, reply: Reply): Failure {
  const { status } = reply;
  if (status === 403)
    return new Failure('AccessDenied', 'The credential may not write there. Give it access in the KMS.');
  if (status === 409) return new Failure('WriteRefused', 'Someone else has changed it meanwhile. It is tried again.');
  if (![400, 413, 422].includes(status)) return unexpected(remote, 'a write', reply);
  return new Failure(
    'WriteRefused',
    `${remote.origin} refused the write (HTTP ${status}). Check its rules for names and sizes.`,
  );
}
