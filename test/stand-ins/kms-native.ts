import type { Answer, Call, KmsStandIn } from './kms.ts';

const HEALTH = {
  'hanzo-cloud': { service: 'kms', status: 'ok', ready: true },
  lux: { service: 'kms', status: 'ok' },
  'hanzo-kms': { service: 'kms', status: 'ok', version: '1.0.0' },
};

export function nativeRoutes(kms: KmsStandIn, call: Call): Answer {
  const dialect = kms.dialect as keyof typeof HEALTH;
  const { method, path } = call;
  if (method === 'GET' && path === '/v1/kms/health') return [200, HEALTH[dialect]];
  if (method === 'POST' && path === '/v1/kms/auth/login') return logIn(kms, call);

  const [, org, tail] = /^\/v1\/kms(?:\/orgs\/([^/]+))?\/secrets\/(.+)$/.exec(path) ?? [];
  const hasRoute = dialect === 'lux' || (dialect === 'hanzo-kms') === (org !== undefined);
  if (method === 'GET' && tail !== undefined && hasRoute) return read(kms, call, org, decodeURIComponent(tail));
  // On this server the org-less route reads its own environment variables.
  if (dialect === 'hanzo-kms' && tail?.includes('/') === false)
    return [200, { secret: { secretValue: 'from the environment' } }];
  return dialect === 'lux' ? [404, { message: 'not found', path }] : [404, '404 page not found\n'];
}

function logIn(kms: KmsStandIn, { body }: Call): Answer {
  const isCloud = kms.dialect === 'hanzo-cloud';
  if (isCloud && kms.recentLogins() > 60) return [429, { message: 'rate limit exceeded' }];
  const accessToken = kms.issueToken(body);
  if (accessToken === 'malformed') return [400, { statusCode: 400, message: 'clientId and clientSecret required' }];
  if (accessToken === 'rejected') return [401, { statusCode: 401, message: 'invalid credentials' }];
  return [200, { accessToken, expiresIn: isCloud ? kms.tokenLifetimeSeconds : 86_400, tokenType: 'Bearer' }];
}

function read(kms: KmsStandIn, { bearer, query }: Call, org: string | undefined, tail: string): Answer {
  const { dialect } = kms;
  const holder = kms.holderOf(bearer);
  if (!holder) return [dialect === 'hanzo-cloud' ? 403 : 401, { message: 'invalid token' }];
  const segments = tail.split('/');
  const name = segments.at(-1) ?? '';
  if (dialect === 'hanzo-kms' && (segments.length < 2 || !segments.every((segment) => /^[\w.-]+$/.test(segment)))) {
    return [400, { message: 'path and name required' }];
  }
  if ((org ?? holder.project) !== holder.project || holder.denied?.includes(name))
    return [403, { message: 'forbidden' }];
  const env = query.get('env') || 'default';
  const value = kms
    .valuesIn({ project: holder.project, environment: env, path: segments.slice(0, -1).join('/') })
    ?.get(name);
  if (value === undefined) return [404, { message: 'not found' }];
  if (dialect === 'hanzo-cloud') return [200, { env, name, value }];
  return [200, dialect === 'lux' ? { secret: { value } } : { secret: { value }, version: 1 }];
}
