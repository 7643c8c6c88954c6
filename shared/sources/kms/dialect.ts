import { Failure } from '../../base/failure.ts';
import type { Remote } from '../../http/outbound.ts';
import { bodyOf, unexpected } from './replies.ts';

/** The servers of hanzoai/cloud, luxfi/kms, hanzoai/kms and Infisical. The first three share a "native" family of routes. */
export const DIALECTS = ['hanzo-cloud', 'lux', 'hanzo-kms', 'infisical'] as const;
export type Dialect = (typeof DIALECTS)[number];

/** Asks without credentials. It never guesses: on one server, another's route reads its environment variables. */
export async function detectDialect(remote: Remote, prefix: string): Promise<Dialect> {
  const health = await remote.request({ method: 'GET', path: `${prefix}/v1/kms/health` });
  const { service, version, ready } = bodyOf(health);
  if (service === 'kms') return version !== undefined ? 'hanzo-kms' : ready !== undefined ? 'hanzo-cloud' : 'lux';

  // An outage of a native server must not be taken for the lack of its route.
  if (health.status >= 500 || health.status === 429) throw unexpected(remote, 'a health check', health);
  const status = await remote.request({ method: 'GET', path: `${prefix}/api/status` });
  if (status.status === 200 && bodyOf(status).date !== undefined) return 'infisical';
  if (status.status >= 300 && ![401, 403, 404].includes(status.status))
    throw unexpected(remote, 'a health check', status);
  throw new Failure(
    'UnknownServer',
    `${remote.origin} answers neither /v1/kms/health nor /api/status as a KMS does. Check hostAPI, or name the server's dialect under kms.dialects in the keyferry settings.`,
  );
}
