import { AZURE_MANAGEMENT } from '../../base/identity.ts';
import { quote } from '../../base/text.ts';
import { secretValue } from '../../cluster/objects.ts';
import { describe, type Ref } from '../../cluster/resources.ts';
import type { KindContext } from '../../engine/kind.ts';
import {
  awsCredential,
  azureCredential,
  gcpIamCredential,
  gcpIdTokenCredential,
  universalCredential,
  type Credential,
} from '../../sources/kms/credentials.ts';
import { LoginFailure } from '../../sources/kms/replies.ts';
import { invalid, secretRef, type KmsSecret, type Login } from './spec.ts';

/** What an object logs in to `host` with. */
export async function resolveCredential(
  object: KmsSecret,
  login: Login,
  host: URL,
  context: KindContext,
): Promise<Credential> {
  if (login.method === 'universalAuth') return readCredential(secretRef(object, login.credentialsRef), context);

  const identityId = login.identityId?.trim() ?? '';
  // Google makes it the audience of a token, and as a URL it would name some other service.
  if (!/^[\w-]{1,64}$/.test(identityId)) {
    throw invalid(`identityId ${quote(identityId)} is not an id. It takes 1 to 64 letters, digits, "_" and "-".`);
  }
  const use = { host, identityId };
  switch (login.method) {
    case 'awsIamAuth':
      return awsCredential(context.identity({ ...use, cloud: 'aws' }).identity, identityId);
    case 'gcpIdTokenAuth':
      return gcpIdTokenCredential(context.identity({ ...use, cloud: 'gcp' }).identity, identityId);
    case 'gcpIamAuth': {
      const named = login.serviceAccountKeyFilePath?.trim() || undefined;
      const { identity, keyFile } = context.identity({ ...use, cloud: 'gcp', keyFile: named });
      return gcpIamCredential(identity, identityId, keyFile);
    }
    case 'azureAuth': {
      // The old operator put this text into a query unescaped, and its manual chose an identity that way.
      const [named, clientId] = (login.resource ?? '').trim().split('&client_id=');
      const resource = named || AZURE_MANAGEMENT;
      const { identity } = context.identity({ ...use, cloud: 'azure', resource, clientId });
      return azureCredential(identity, identityId, resource, clientId);
    }
  }
}

async function readCredential(ref: Ref | undefined, context: KindContext): Promise<Credential> {
  if (!ref) throw invalid('credentialsRef.secretName is empty. Name the Secret with clientId and clientSecret.');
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
  return universalCredential(field('clientId'), field('clientSecret'));
}
