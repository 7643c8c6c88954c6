import { Failure } from '../../base/failure.ts';
import { quote, quoteAll } from '../../base/text.ts';
import type { Envelope } from './envelope.ts';
import type { Keyring } from './keyring.ts';
import { annotationOf, labelOf, scopeOf, SCOPES, type Sealed } from './spec.ts';
import type { Unwrapper } from './unwrapping.ts';

/** Why no active key opens these values, going by the first of them. */
export async function diagnose(
  unwrapper: Unwrapper,
  sealed: Sealed,
  unopened: ReadonlyMap<string, Envelope>,
  ring: Keyring,
): Promise<Failure> {
  // Alerts on upstream's events and status look for its first words.
  const failure = (reason: string, cause: string): Failure =>
    new Failure(reason, `no key could decrypt secret (${quoteAll([...unopened.keys()])}). ${cause}`);
  const [{ wrappedKey } = { wrappedKey: Buffer.of() }] = unopened.values();
  const search = { misses: 0 };

  const retired = await unwrapper.unwrap(wrappedKey, labelOf(sealed), ring.retired, search);
  if (retired) {
    return failure(
      'KeyRetired',
      `It was sealed with the key ${ring.namespace}/${retired.key.secretName}, whose label is not "active". Change the value, and seal it anew.`,
    );
  }
  const scope = scopeOf(sealed);
  for (const other of SCOPES.filter((each) => each !== scope)) {
    if (!(await unwrapper.unwrap(wrappedKey, labelOf(sealed, other), ring.active, search))) continue;
    const remedy =
      other === 'strict'
        ? `Remove the annotation ${annotationOf(scope)}`
        : `Give the SealedSecret itself ${annotationOf(other)}: "true" as its only scope annotation`;
    return failure('WrongScope', `It was sealed as ${other}, and the object is ${scope}. ${remedy}, or seal it anew.`);
  }
  return failure('NoKey', likelyCause(sealed, ring));
}

function likelyCause(sealed: Sealed, { namespace, active, unreadable }: Keyring): string {
  // kubeseal notes in the template what it sealed for.
  const { name = sealed.metadata.name, namespace: home = sealed.metadata.namespace } =
    sealed.spec?.template?.metadata ?? {};
  const original = labelOf({ metadata: { ...sealed.metadata, name, namespace: home } });
  if (original !== labelOf(sealed)) {
    return `Its template suggests that it was sealed for ${quote(original)}, not ${quote(labelOf(sealed))}. Seal it anew, or move it back.`;
  }
  const broken =
    unreadable.length > 0
      ? ` These keys cannot be read: ${quoteAll(unreadable.map(({ secretName }) => secretName))}.`
      : '';
  const other = {
    'cluster-wide': '',
    'namespace-wide': 'for another namespace, or ',
    strict: 'for another name or namespace, or ',
  };
  const cause =
    active.length > 0
      ? `It was sealed ${other[scopeOf(sealed)]}with a key that is not in`
      : 'There is no sealing key in';
  return `${cause} namespace ${namespace}.${broken} Restore the key, correct sealedSecrets.keyNamespace in the keyferry settings, or seal it anew.`;
}
