import { checkName, parseFolder, parsePath } from '../../sources/kms/address.ts';
import type { Stored } from '../../sources/kms/session.ts';
import type { Access, KmsSource } from '../../sources/kms/source.ts';
import type { Login } from '../kms-common/logins.ts';
import { checkKeys } from './keys.ts';

/** Checks what a login says to read, and gives the read. Tokens take a whole folder; the others name their keys. */
export function readerFor(
  source: KmsSource,
  { method, secretsScope, environmentName }: Login,
): (access: Access) => Promise<Map<string, Stored>> {
  const { projectSlug = '', envSlug = environmentName ?? '', secretsPath = '', keys, recursive } = secretsScope ?? {};
  if (method === 'tokenSecretReference') return (access) => source.readAll(access, { path: '' });
  if (method === 'serviceToken' || method === 'serviceAccount') {
    checkName(method === 'serviceToken' ? 'envSlug' : 'environmentName', envSlug, 64);
    const folder = { environment: envSlug, path: parsePath(secretsPath), recursive };
    return (access) => source.readAll(access, folder);
  }
  const folder = parseFolder(projectSlug, envSlug, secretsPath);
  const names = checkKeys(keys);
  return (access) => source.read(access, folder, names);
}
