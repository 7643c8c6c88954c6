import pMap from 'p-map';
import { Failure } from '../../base/failure.ts';
import { fieldsOf, parseJson } from '../../base/json.ts';
import { isSuccess } from '../../http/transport.ts';
import { escapeSegment, type Folder } from './address.ts';
import type { FolderReader, Lookup, Session } from './folder-reader.ts';
import { unexpected, valueBytes } from './replies.ts';

const PARALLEL_READS = 4;

/** The native servers list no values, so each takes a request. */
export const readNative: FolderReader = async (session, folder, names) => {
  const base = folderPath(session, folder);
  const query = new URLSearchParams({ env: folder.environment }).toString();
  const lookUp = (name: string): Promise<Lookup> => {
    const path = `${base}/${escapeSegment(name)}?${query}`;
    return session.once(path, () => readValue(session, path));
  };
  return pMap(names, lookUp, { concurrency: PARALLEL_READS });
};

function folderPath({ dialect, prefix, remote }: Session, { project, path }: Folder): string {
  const segments = path === '' ? '' : `/${path.split('/').map(escapeSegment).join('/')}`;
  if (dialect !== 'hanzo-kms') return `${prefix}/v1/kms/secrets${segments}`;
  if (path === '') {
    throw new Failure('InvalidSpec', `${remote.origin} cannot serve values at the root. Set secretsPath to a folder.`);
  }
  return `${prefix}/v1/kms/orgs/${escapeSegment(project)}/secrets${segments}`;
}

async function readValue(session: Session, path: string): Promise<Lookup> {
  const reply = await session.get(path);
  const body = parseJson(reply.body);
  const fields = fieldsOf(body);
  const secret = fieldsOf(fields.secret);
  const bytes = isSuccess(reply) ? valueBytes(secret.value ?? secret.secretValue ?? fields.value) : undefined;
  if (bytes) return bytes;
  if (reply.status === 403) return 'denied';
  // An unknown route is a 404 too, but as text or with its path.
  if (reply.status === 404 && body !== undefined && fields.path === undefined) return 'absent';
  throw unexpected(session.remote, 'a read', reply);
}
