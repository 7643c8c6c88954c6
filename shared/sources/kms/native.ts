import pMap from 'p-map';
import { Failure } from '../../base/failure.ts';
import { fieldsOf, parseJson } from '../../base/json.ts';
import { isSuccess, type Reply } from '../../http/transport.ts';
import { escapeSegment, type Folder } from './address.ts';
import { bodyOf, unexpected, valueBytes, writeFailure } from './replies.ts';
import type { FolderStore, Lookup, Session } from './session.ts';

const PARALLEL_READS = 4;

/** The native servers list no values, so each takes a request. */
export function nativeFolder(session: Session, { project, environment: env, path }: Folder): FolderStore {
  const { dialect, prefix, remote } = session;
  if (dialect === 'hanzo-kms' && path === '') {
    throw new Failure('InvalidSpec', `${remote.origin} cannot serve values at the root. Set secretsPath to a folder.`);
  }
  const base = `${prefix}/v1/kms${dialect === 'hanzo-kms' ? `/orgs/${escapeSegment(project)}` : ''}/secrets`;
  const segments = path === '' ? '' : `/${path.split('/').map(escapeSegment).join('/')}`;
  const query = new URLSearchParams({ env }).toString();
  const pathOf = (name: string): string => `${base}${segments}/${escapeSegment(name)}?${query}`;

  return {
    lookUp: (names) =>
      pMap(names.map(pathOf), (url) => session.once(url, () => readValue(session, url)), {
        concurrency: PARALLEL_READS,
      }),

    objection(name, text) {
      if (dialect === 'hanzo-cloud' && text === '') return 'is empty, which this server does not store';
      if (dialect === 'hanzo-kms' && !/^[\w.-]+$/.test(name))
        return 'needs a name of letters, digits, "_", "." and "-" on this server';
      return undefined;
    },

    async put(name, value, present) {
      const version = dialect === 'hanzo-kms' ? present?.version : undefined;
      // The other two servers have no PATCH, and their POST overwrites.
      const reply = await session.send(
        version === undefined
          ? { method: 'POST', path: base, json: { path, name, env, value } }
          : {
              method: 'PATCH',
              path: pathOf(name),
              json: { value, env, version },
              headers: { 'if-match': `${version}` },
            },
      );
      const { ok, stored } = bodyOf(reply);
      if (!isSuccess(reply) || (ok ?? stored) !== true) throw writeFailure(remote, reply);
    },

    async delete(name) {
      const reply = await session.send({ method: 'DELETE', path: pathOf(name) });
      const { ok, deleted } = bodyOf(reply);
      if (!isAbsent(reply) && (!isSuccess(reply) || (ok ?? deleted) !== true)) throw writeFailure(remote, reply);
    },
  };
}

async function readValue(session: Session, path: string): Promise<Lookup> {
  const reply = await session.send({ method: 'GET', path });
  const fields = bodyOf(reply);
  const secret = fieldsOf(fields.secret);
  const value = isSuccess(reply) ? valueBytes(secret.value ?? secret.secretValue ?? fields.value) : undefined;
  if (value) return { value, version: typeof fields.version === 'number' ? fields.version : undefined };
  if (reply.status === 403) return 'denied';
  if (isAbsent(reply)) return 'absent';
  throw unexpected(session.remote, 'a read', reply);
}

// An unknown route is a 404 too, but as text or with its path.
function isAbsent(reply: Reply): boolean {
  const body = reply.status === 404 ? parseJson(reply.body) : undefined;
  return body !== undefined && fieldsOf(body).path === undefined;
}
