import { Failure } from '../../base/failure.ts';
import { quote } from '../../base/text.ts';
import { secretValue } from '../../cluster/objects.ts';
import { CONFIG_MAP, describe, refTo, type Ref } from '../../cluster/resources.ts';
import type { KindContext } from '../../engine/kind.ts';
import { hostMatches } from '../../http/host-pattern.ts';
import { cleanCaBundle } from '../../pki/ca-bundle.ts';
import { parseAddress, type Address } from '../../sources/kms/address.ts';
import type { Access } from '../../sources/kms/source.ts';
import { resolveCredential } from './credential.ts';
import { credentialsSecret, type Login } from './logins.ts';
import { KMS_SETTINGS } from './settings.ts';
import { secretRef, type KmsObject } from './spec.ts';

export const KMS_CONFIG = refTo(CONFIG_MAP, 'kms-operator-system', 'kms-config');
const DEFAULT_ADDRESS = parseAddress('https://kms.hanzo.ai/api', 'The default host');

/** Which server an object means, and how to sign in to it. */
export async function resolveServer(object: KmsObject, login: Login, context: KindContext): Promise<Access> {
  const { url, prefix } = await resolveAddress(object, context);
  const remote = context.connect(url, [DEFAULT_ADDRESS.url], await readCa(object, context));
  const { dialects, checkProjectSlug: checkProject } = context.settings(KMS_SETTINGS);
  const dialect = dialects.find(({ host }) => hostMatches(host, url))?.dialect;
  const credential = await resolveCredential(object, login, url, context);
  return { remote, prefix, dialect, credential, checkProject, once: context.once };
}

/** The Secrets that `resolveServer` reads. */
export function serverInputs(object: KmsObject): Ref[] {
  return [credentialsSecret(object), secretRef(object, object.spec?.tls?.caRef)].filter((ref) => ref !== undefined);
}

async function resolveAddress({ spec }: KmsObject, context: KindContext): Promise<Address> {
  if (spec?.hostAPI?.trim()) return parseAddress(spec.hostAPI, 'hostAPI');
  const shared = (await context.read(KMS_CONFIG))?.data?.hostAPI;
  return shared?.trim() ? parseAddress(shared, `hostAPI in ${describe(KMS_CONFIG)}`) : DEFAULT_ADDRESS;
}

async function readCa(object: KmsObject, context: KindContext): Promise<string | undefined> {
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
