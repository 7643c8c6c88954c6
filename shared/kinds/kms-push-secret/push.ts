import { quote, quoteAll } from '../../base/text.ts';
import type { Marks, Push, RemoteChange } from '../../engine/effects.ts';
import type { KindContext } from '../../engine/kind.ts';
import { describeFolder, type Folder } from '../../sources/kms/address.ts';
import { AWAITING_APPROVAL, awaitingApproval } from '../../sources/kms/infisical.ts';
import { LoginFailure } from '../../sources/kms/replies.ts';
import type { FolderStore } from '../../sources/kms/session.ts';
import { REFRESH } from '../../wire/markers.ts';
import type { Comparison } from './comparing.ts';
import { PushFailure } from './faults.ts';
import type { Holdings, PushRecord } from './record.ts';
import { deletesValues, type PushSecret } from './spec.ts';
import type { Wanted } from './wanted.ts';

export interface Situation {
  object: PushSecret;
  server: string;
  folder: Folder;
  wanted: Wanted;
  holdings: Holdings;
  open(folder: Folder): FolderStore;
  digest: KindContext['digest'];
}

interface Change extends RemoteChange {
  name: string;
  folder: Folder;
  digest: string;
}

/** After these the server surely holds nothing new. After any other, the write may have landed. */
const CLEAR_REFUSALS = ['AccessDenied', 'WriteRefused'];

/** The changes that a comparison calls for, with what the ledger says before and after them. */
export function pushOf(situation: Situation, comparison: Comparison, marks: Marks): Push {
  const { object, server, folder, wanted, holdings } = situation;
  const { held, skipped, faults } = comparison;
  const kept = new Set(held);
  const unwanted = [{ ...folder, names: [...holdings.names].filter((name) => !kept.has(name)) }, ...holdings.elsewhere];
  const deletable = deletesValues(object) ? unwanted.filter(({ names }) => names.length > 0) : [];
  const deletions = (holdings.isSameSite ? deletable : []).flatMap(({ environment, path, names }) =>
    names.map((name) =>
      changeOf(situation, 'delete', { ...folder, environment, path }, name, undefined, (store) => store.delete(name)),
    ),
  );
  const writes = comparison.puts.map(({ name, text, present }) =>
    changeOf(situation, present ? 'update' : 'create', folder, name, text, (store) => store.put(name, text, present)),
  );

  const recordWith = (claimed: Change[], undeleted: Change[], awaiting: string[]): PushRecord => {
    const names = new Set([...held, ...claimed.map(({ name }) => name)]);
    const folders = new Map([
      [
        JSON.stringify([folder.environment, folder.path]),
        { environment: folder.environment, path: folder.path, names: [...names] },
      ],
    ]);
    for (const {
      folder: { environment, path },
      name,
    } of undeleted) {
      const key = JSON.stringify([environment, path]);
      folders.set(key, { environment, path, names: [...(folders.get(key)?.names ?? []), name] });
    }
    const generated = wanted.generated
      .filter(({ name }) => names.has(name))
      .map(({ name, secretName }) => [name, secretName]);
    const byKey = Object.entries(marks.byKey).filter(([name]) => names.has(name));
    return {
      server,
      project: folder.project,
      folders: [...folders.values()].map((each) => ({ ...each, names: each.names.toSorted() })),
      ...(skipped.length > 0 && { skipped }),
      ...(generated.length > 0 && { generated: Object.fromEntries(generated) as Record<string, string> }),
      ...(byKey.length > 0 && { marks: { key: marks.key, byKey: Object.fromEntries(byKey) } }),
      ...(awaiting.length > 0 && { awaiting }),
    };
  };

  // Nothing is deleted while a value that should be there is not.
  const changes = faults.length > 0 ? writes : [...writes, ...deletions];
  const abandoned = holdings.isSameSite ? [] : deletable.flatMap(({ names }) => names);
  return {
    type: 'push',
    changes,
    recordBefore: recordWith(writes, deletions, holdings.record?.awaiting ?? []),
    abandons:
      abandoned.length > 0
        ? `The server or project has changed, so ${quoteAll(abandoned)} may remain at the former one. Delete that there.`
        : undefined,
    conclude(left) {
      const failed = changes.flatMap((change) => {
        const failure = left.get(change);
        return failure ? [{ ...change, failure }] : [];
      });
      const all = [...faults, ...failed];
      return {
        record: recordWith(
          writes.filter((change) => !CLEAR_REFUSALS.includes(left.get(change)?.reason ?? '')),
          deletions.filter((change) => faults.length > 0 || left.has(change)),
          failed.filter(({ failure }) => failure.reason === AWAITING_APPROVAL).map(({ digest }) => digest),
        ),
        failure:
          all.find(({ failure }) => failure instanceof LoginFailure)?.failure ??
          (all.length > 0 ? new PushFailure(all) : undefined),
      };
    },
  };
}

function changeOf(
  situation: Situation,
  action: Change['action'],
  folder: Folder,
  name: string,
  text: string | undefined,
  send: (store: FolderStore) => Promise<void>,
): Change {
  const {
    object: { metadata },
    holdings,
  } = situation;
  const digest = situation.digest(
    'change',
    metadata.namespace,
    metadata.name,
    metadata.annotations?.[REFRESH],
    folder,
    name,
    text,
  );
  return {
    action,
    name,
    folder,
    digest,
    subject: `${quote(name)} in ${describeFolder(folder)}`,
    perform: () =>
      holdings.record?.awaiting?.includes(digest) ? Promise.reject(awaitingApproval()) : send(situation.open(folder)),
  };
}
