import { Failure } from '../../base/failure.ts';
import { quote } from '../../base/text.ts';
import { secretValue } from '../../cluster/objects.ts';
import { CONFIG_MAP, describe, refTo, type Ref } from '../../cluster/resources.ts';
import type { KindContext } from '../../engine/kind.ts';
import { hostMatches } from '../../http/host-pattern.ts';
import { cleanCaBundle } from '../../pki/ca-bundle.ts';
import { parseAddress, type Address } from '../../sources/kms/address.ts';
import type { Credential } from '../../sources/kms/login.ts';
import { LoginFailure } from '../../sources/kms/replies.ts';
import type { KmsRead } from '../../sources/kms/source.ts';
import { KMS_SETTINGS } from './settings.ts';
import { invalid, secretRef, type KmsSecret, type UniversalAuth } from './spec.ts';

export const KMS_CONFIG = refTo(CONFIG_MAP, 'kms-operator-system', 'kms-config');
const DEFAULT_ADDRESS = parseAddress('https://kms.hanzo.ai/api', 'The default host');

/** Which server an object means, and how to sign in to it. */
export async function resolveServer(
  object: KmsSecret,
  login: UniversalAuth,
  context: KindContext,
): Promise<Pick<KmsRead, 'remote' | 'prefix' | 'dialect' | 'credential'>> {
  const { url, prefix } = await resolveAddress(object, context);
  const remote = context.connect(url, [DEFAULT_ADDRESS.url], await readCa(object, context));
  const dialect = context.settings(KMS_SETTINGS).dialects.find(({ host }) => hostMatches(host, url))?.dialect;
  const credentials = secretRef(object, login.credentialsRef);
  if (!credentials)
    throw invalid('credentialsRef.secretName is empty. Name the Secret with clientId and clientSecret.');
  return { remote, prefix, dialect, credential: await readCredential(credentials, context) };
}

async function resolveAddress({ spec }: KmsSecret, context: KindContext): Promise<Address> {
  if (spec?.hostAPI?.trim()) return parseAddress(spec.hostAPI, 'hostAPI');
  const shared = (await context.read(KMS_CONFIG))?.data?.hostAPI;
  return shared?.trim() ? parseAddress(shared, `hostAPI in ${describe(KMS_CONFIG)}`) : DEFAULT_ADDRESS;
}

async function readCa(object: KmsSecret, context: KindContext): Promise<string | undefined> {
  const caRef = object.spec?.tls?.caRef;
  const ref = secretRef(object, caRef);
  if (!caRef || !ref) return undefined;
  const secret = await context.read(ref);
  if (!secret) throw new Failure('InvalidCA', `${describe(ref)} does not exist. Create it, or correct tls.caRef.`);
  const text = secretValue(secret, caRef.key)?.toString() ?? '';
  const bundle = await context.once(`ca ${text}`, async () => cleanCaBundle(text));
  if (bundle) return bundle;
  throw new Failure(
    'InvalidCA',
    `Key ${quote(caRef.key)} of ${describe(ref)} is not a PEM certificate bundle. Correct it.`,
  );
}

async function readCredential(ref: Ref, context: KindContext): Promise<Credential> {
  const secret = await context.read(ref);
  const missing = (problem: string): LoginFailure =>
    new LoginFailure('CredentialsMissing', `${describe(ref)} ${problem}. It needs the keys clientId and clientSecret.`);
  if (!secret) throw missing('does not exist');
  const field = (key: string): string => {
    // `echo` and editors leave a newline or a byte order mark.
    const text = secretValue(secret, key)?.toString().trim();
    if (!text) throw missing(`has no ${key}`);
    return text;
  };
  return { clientId: field('clientId'), clientSecret: field('clientSecret') };
}
