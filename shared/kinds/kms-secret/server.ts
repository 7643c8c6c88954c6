import { Failure } from '../../base/failure.ts';
import { quote } from '../../base/text.ts';
import { secretValue } from '../../cluster/objects.ts';
import { CONFIG_MAP, describe, refTo } from '../../cluster/resources.ts';
import type { KindContext } from '../../engine/kind.ts';
import { hostMatches } from '../../http/host-pattern.ts';
import { cleanCaBundle } from '../../pki/ca-bundle.ts';
import { parseAddress, type Address } from '../../sources/kms/address.ts';

import type { KmsRead } from '../../sources/kms/source.ts';
import { resolveCredential } from './credential.ts';
import { KMS_SETTINGS } from './settings.ts';
import { secretRef, type KmsSecret, type Login } from './spec.ts';

export const KMS_CONFIG = refTo(CONFIG_MAP, 'kms-operator-system', 'kms-config');
const DEFAULT_ADDRESS = parseAddress('https://kms.hanzo.ai/api', 'The default host');

/** Which server an object means, and how to sign in to it. */
export async function resolveServer(
  object: KmsSecret,
  login: Login,
  context: KindContext,
): Promise<Pick<KmsRead, 'remote' | 'prefix' | 'dialect' | 'credential'>> {
  const { url, prefix } = await resolveAddress(object, context);
  const remote = context.connect(url, [DEFAULT_ADDRESS.url], await readCa(object, context));
  const dialect = context.settings(KMS_SETTINGS).dialects.find(({ host }) => hostMatches(host, url))?.dialect;
  return { remote, prefix, dialect, credential: await resolveCredential(object, login, url, context) };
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
