import { Failure } from '../../base/failure.ts';
import { describe, keyOf, refTo, SECRET, SERVICE_ACCOUNT, type Ref } from '../../cluster/resources.ts';
import { credentialsIn } from '../../engine/credentials.ts';
import type { KindContext } from '../../engine/kind.ts';
import { cloudOf, PUBLIC_CLOUD } from '../../sources/azure/clouds.ts';
import type { AccessKey, AppLogin, AzureLogin } from '../../sources/azure/login.ts';
import { parseOrigin } from './checks.ts';
import { AZURE_SETTINGS } from './settings.ts';
import type { Auth, Provider } from './spec.ts';

const CONNECTION_STRING = 'azure_app_configuration_connection_string';
const ANNOTATION = 'azure.workload.identity/';
const INSTEAD =
  'Or log in with workloadIdentity.serviceAccountName or servicePrincipalReference, which work from anywhere.';

/** The Secrets and ServiceAccounts that its logins name. */
export function loginRefs({ metadata: { namespace = '' }, spec = {} }: Provider): Ref[] {
  const auths = [spec.auth, spec.secret?.auth, ...(spec.secret?.auth?.keyVaults ?? [])];
  const secrets = [spec.connectionStringReference, ...auths.map((auth) => auth?.servicePrincipalReference)];
  const accounts = auths.map((auth) => auth?.workloadIdentity?.serviceAccountName);
  return [
    ...secrets.flatMap((name) => (name ? [refTo(SECRET, namespace, name)] : [])),
    ...accounts.flatMap((name) => (name ? [refTo(SERVICE_ACCOUNT, namespace, name)] : [])),
  ];
}

export async function storeOf(
  { metadata: { namespace = '' }, spec = {} }: Provider,
  context: KindContext,
): Promise<{ endpoint: URL; key?: AccessKey }> {
  if (!spec.connectionStringReference) return { endpoint: parseOrigin(spec.endpoint ?? '', 'endpoint') };
  const ref = refTo(SECRET, namespace, spec.connectionStringReference);
  const [text = ''] = await readKeys(ref, [CONNECTION_STRING], context);
  const [endpoint, id, secret] = ['Endpoint', 'Id', 'Secret'].map(
    (name) => new RegExp(`(?:^|;)\\s*${name}=([^;\\s]+)\\s*(?:;|$)`, 'i').exec(text)?.[1],
  );
  if (!endpoint || !id || !secret || !/^[!-~]+$/.test(id) || !/^[\w+/-]+=*$/.test(secret)) {
    throw missing(
      `The connection string in ${describe(ref)} is not of the form Endpoint=…;Id=…;Secret=…. Copy it again.`,
    );
  }
  return { endpoint: parseOrigin(endpoint, `The endpoint in ${describe(ref)}`), key: { type: 'key', id, secret } };
}

/** How an object gets a token for `resource`, to be sent to `host`. With no method set, that is keyferry's own identity. */
export async function loginFor(
  { metadata: { namespace = '' } }: Provider,
  auth: Auth | undefined,
  host: URL,
  resource: string,
  context: KindContext,
): Promise<AzureLogin> {
  const { servicePrincipalReference, workloadIdentity, managedIdentityClientId } = auth ?? {};
  if (!servicePrincipalReference && !workloadIdentity)
    return ownLogin(managedIdentityClientId || undefined, host, resource, context);
  const application = servicePrincipalReference
    ? await servicePrincipal(refTo(SECRET, namespace, servicePrincipalReference), context)
    : await federated(refTo(SERVICE_ACCOUNT, namespace, workloadIdentity?.serviceAccountName ?? ''), context);
  // It becomes a part of a URL.
  if (!/^\w[\w.-]*$/.test(application.tenantId))
    throw missing("The login's tenant is not an id or a domain. Correct it.");
  const url = context.settings(AZURE_SETTINGS).authorityHost ?? (cloudOf(host) ?? PUBLIC_CLOUD).authority;
  return { type: 'app', authority: context.connect(url, [url]), ...application };
}

type Application = Pick<AppLogin, 'tenantId' | 'clientId' | 'proof'>;

async function servicePrincipal(ref: Ref, context: KindContext): Promise<Application> {
  const [clientId = '', secret = '', tenantId = ''] = await readKeys(
    ref,
    ['azure_client_id', 'azure_client_secret', 'azure_tenant_id'],
    context,
  );
  return { clientId, tenantId, proof: { secret } };
}

async function federated(ref: Ref, context: KindContext): Promise<Application> {
  const assertion = context.tokenSource(ref, ['api://AzureADTokenExchange']);
  const { metadata } = (await context.readAside(ref)) ?? {};
  if (!metadata) throw missing(`${describe(ref)} does not exist. Create it, or correct serviceAccountName.`);
  const clientId = metadata.annotations?.[`${ANNOTATION}client-id`]?.trim();
  const tenantId =
    metadata.annotations?.[`${ANNOTATION}tenant-id`]?.trim() || context.settings(AZURE_SETTINGS).tenantId;
  if (!clientId) throw missing(`${describe(ref)} lacks the annotation ${ANNOTATION}client-id. Add it.`);
  if (!tenantId)
    throw missing(
      `${describe(ref)} lacks the annotation ${ANNOTATION}tenant-id. Add it, or set azure.tenantId in the keyferry settings.`,
    );
  return { clientId, tenantId, proof: { source: `${keyOf(ref)} ${metadata.uid}`, assertion } };
}

function ownLogin(clientId: string | undefined, host: URL, resource: string, context: KindContext): AzureLogin {
  const advise = (error: unknown): never => {
    throw error instanceof Failure ? new Failure(error.reason, `${error.message} ${INSTEAD}`) : error;
  };
  try {
    // Azure's own hosts can do nothing with a token but serve us. Any other could use it elsewhere.
    const { identity } = context.identity({
      cloud: 'azure',
      host,
      clientId,
      resource: cloudOf(host) ? undefined : resource,
    });
    const accessToken: typeof identity.accessToken = (...given) => identity.accessToken(...given).catch(advise);
    return { type: 'own', identity: { ownSecret: identity.ownSecret, accessToken }, clientId };
  } catch (error) {
    return advise(error);
  }
}

async function readKeys(ref: Ref, keys: string[], context: KindContext): Promise<string[]> {
  return credentialsIn(ref, await context.readAside(ref), keys, missing);
}

function missing(message: string): Failure {
  return new Failure('CredentialsMissing', message);
}
