import { fieldsOf } from '../../base/json.ts';
import { isSuccess } from '../../http/transport.ts';
import type { FolderReader, Lookup, Session } from './folder-reader.ts';
import { bodyOf, unexpected, valueBytes } from './replies.ts';

/** One request brings the whole folder. */
export const readInfisical: FolderReader = async (session, folder, names) => {
  const query = new URLSearchParams({
    workspaceSlug: folder.project,
    environment: folder.environment,
    secretPath: `/${folder.path}`,
    include_imports: 'true',
    expandSecretReferences: 'true',
  });
  const path = `${session.prefix}/api/v3/secrets/raw?${query.toString()}`;
  const values = await session.once(path, () => listFolder(session, path));
  return names.map((name) => (values === 'denied' ? values : (values.get(name) ?? 'absent')));
};

async function listFolder(session: Session, path: string): Promise<Map<string, Lookup> | 'denied'> {
  const reply = await session.get(path);
  const { secrets, imports, message } = bodyOf(reply);
  if (reply.status === 403) return 'denied';
  // No such project, environment or folder. The error's name varies, but an unknown route says that it is one.
  if (reply.status === 404 && typeof message === 'string' && !message.startsWith('Route ')) return new Map();
  if (!isSuccess(reply) || !Array.isArray(secrets)) throw unexpected(session.remote, 'a read', reply);

  const imported = Array.isArray(imports) ? imports.flatMap((source) => fieldsOf(source).secrets ?? []) : [];
  const values = new Map<string, Lookup>();
  // The folder's own values win, and then the first import.
  for (const { secretKey, secretValue, secretValueHidden } of [...secrets, ...imported].map(fieldsOf)) {
    const lookup = secretValueHidden === true ? 'denied' : valueBytes(secretValue);
    if (typeof secretKey !== 'string' || !lookup) throw unexpected(session.remote, 'a read', reply);
    if (!values.has(secretKey)) values.set(secretKey, lookup);
  }
  return values;
}
