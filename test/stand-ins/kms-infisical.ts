import { randomUUID } from 'node:crypto';
import type { Answer, Call, Folder, Holder, KmsStandIn } from './kms.ts';

export function infisicalRoutes(kms: KmsStandIn, call: Call): Answer | Promise<Answer> {
  switch (`${call.method} ${call.path}`) {
    case 'GET /api/status':
      return [200, { date: new Date().toISOString(), message: 'Ok' }];
    case 'POST /api/v1/auth/universal-auth/login':
      return logIn(kms, call);
    case 'POST /api/v1/auth/aws-auth/login':
    case 'POST /api/v1/auth/gcp-auth/login':
    case 'POST /api/v1/auth/azure-auth/login':
      return logInByProof(kms, call);
    case 'GET /api/v3/secrets/raw':
      return list(kms, call);
    default:
      // Outside /api the server hands out its web app.
      return call.path.startsWith('/api/')
        ? [404, { statusCode: 404, error: 'Not Found', message: `Route ${call.method}:${call.path} not found` }]
        : [200, '<!doctype html><div id="root"></div>', { 'content-type': 'text/html' }];
  }
}

function refusal(statusCode: number, error: string, message: unknown): Answer {
  return [statusCode, { reqId: randomUUID(), statusCode, error, message }];
}

function logIn(kms: KmsStandIn, { body }: Call): Answer {
  const accessToken = kms.issueToken(body);
  if (accessToken === 'malformed')
    return refusal(422, 'ValidationFailure', [{ path: ['clientId'], message: 'Required' }]);
  if (accessToken === 'rejected') return refusal(401, 'UnauthorizedError', 'Invalid credentials');
  return granted(kms, accessToken);
}

async function logInByProof(kms: KmsStandIn, call: Call): Promise<Answer> {
  const body = JSON.parse(call.body) as Record<string, string>;
  const identity = kms.machineIdentities.get(body.identityId ?? '');
  if (!identity || !call.path.includes(identity.route))
    return refusal(404, 'NotFound', 'Auth method not found for identity');
  const principal = await identity.verify(body).catch(() => undefined);
  if (principal !== identity.principal) return refusal(401, 'UnauthorizedError', 'Access denied');
  return granted(kms, kms.tokenFor(identity));
}

function granted(kms: KmsStandIn, accessToken: string): Answer {
  const expiresIn = kms.tokenLifetimeSeconds;
  return [200, { accessToken, expiresIn, accessTokenMaxTTL: expiresIn, tokenType: 'Bearer' }];
}

function list(kms: KmsStandIn, { bearer, query }: Call): Answer {
  const holder = kms.holderOf(bearer);
  if (!holder) return refusal(403, 'TokenError', 'Your token has expired. Please re-authenticate.');
  const path = (query.get('secretPath') ?? '/').slice(1);
  const folder = { project: query.get('workspaceSlug') ?? '', environment: query.get('environment') ?? '', path };
  if (folder.project !== holder.project)
    return refusal(403, 'PermissionDenied', 'You are not a member of this project');
  if (!kms.valuesIn(folder)) return refusal(404, 'NotFound', 'Folder not found');
  const imports = (query.get('include_imports') === 'true' ? (kms.imports.get(path) ?? []) : []).map((source) => ({
    secretPath: `/${source.path}`,
    environment: source.environment,
    secrets: entries(kms, holder, source),
  }));
  return [200, { secrets: entries(kms, holder, folder), imports }];
}

function entries(kms: KmsStandIn, holder: Holder, folder: Folder): object[] {
  return [...(kms.valuesIn(folder) ?? [])].map(([secretKey, value]) => {
    const secretValueHidden = holder.denied?.includes(secretKey) ?? false;
    const secretValue = secretValueHidden ? '<hidden-by-infisical>' : value;
    return { environment: folder.environment, version: 1, type: 'shared', secretKey, secretValue, secretValueHidden };
  });
}
