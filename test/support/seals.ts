import { subtle, type KeyObject } from 'node:crypto';
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest';
import { DAY_MS } from '../../shared/base/time.ts';
import { collectionPath, refTo, SECRET } from '../../shared/cluster/resources.ts';
import { SEALED_SECRET } from '../../shared/kinds/sealed-secret/spec.ts';
import { keySecret, newKeys, sealValue } from '../stand-ins/sealer.ts';
import { eventFor, VALUES, type World } from './world.ts';

export const KEYS = (await newKeys(4)) as [KeyObject, KeyObject, KeyObject, KeyObject];
export const mark = (name: string) => ({ [`sealedsecrets.bitnami.com/${name}`]: 'true' });

export interface SealOptions {
  values?: Record<string, string | Buffer>;
  key?: KeyObject | string;
  /** By default that of the strict scope. */
  label?: string;
  metadata?: object;
  template?: object;
  /** Merged into the spec. */
  spec?: object;
}

/** Counts the RSA decryptions of the engines in this process. */
export function countDecryptions(): () => number {
  const spy = vi.spyOn(subtle, 'decrypt');
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.length;
}

/** The SealedSecret "app" of the present test. Each test starts with one key, a day old, unless `keys` is 0. */
export class Seals {
  readonly #world: World;

  constructor(world: World, keys: 0 | 1 = 1) {
    this.#world = world;
    beforeEach(async () => {
      await this.settings();
      if (keys) await this.addKey('first', KEYS[0], world.nowMs - DAY_MS);
    });
    afterEach(async () => {
      await world.admin.request('DELETE', collectionPath(SECRET, 'kube-system'));
    });
  }

  /** Small keys are made sooner. */
  settings(sealedSecrets: object = {}, others: object = {}) {
    return this.#world.settings({ sealedSecrets: { keySize: 2048, ...sealedSecrets }, ...others });
  }

  ref(name = 'app') {
    return refTo(SEALED_SECRET, this.#world.namespace, name);
  }

  keyRef(name: string) {
    return refTo(SECRET, 'kube-system', name);
  }

  async addKey(name: string, key: KeyObject, fromMs = this.#world.nowMs, untilMs?: number) {
    await this.#world.put(this.keyRef(name), await keySecret(key, fromMs, untilMs));
  }

  async keySecrets(namespace = 'kube-system'): Promise<any[]> {
    const { items } = await this.#world.admin.request<any>('GET', collectionPath(SECRET, namespace));
    return items.filter(({ type }: any) => type === 'kubernetes.io/tls');
  }

  manifest({ values = VALUES, key = KEYS[0], label, metadata, template, spec }: SealOptions = {}, name = 'app') {
    const { apiVersion, kind, namespace } = this.ref(name);
    const entries = Object.entries(values).map(([each, value]) => [
      each,
      sealValue(key, label ?? `${namespace}/${name}`, value),
    ]);
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, ...metadata },
      spec: { encryptedData: Object.fromEntries(entries) as Record<string, string>, template, ...spec },
    };
  }

  apply(options: SealOptions = {}, name = 'app') {
    return this.#world.admin.apply(this.manifest(options, name));
  }

  async sync(options: SealOptions = {}, name = 'app') {
    await this.apply(options, name);
    return this.look(name);
  }

  async look(name = 'app') {
    return (await this.#world.send(eventFor(this.ref(name)))).results[0];
  }

  get(name = 'app') {
    return this.#world.get(this.ref(name));
  }

  secret(name = 'app') {
    return this.#world.get(this.#world.secretRef(name));
  }

  async synced(name = 'app') {
    return (await this.get(name)).status?.conditions[0];
  }

  /** As "Type Reason", sorted. */
  async events() {
    return (await this.#world.events()).map(({ type, reason }) => `${type} ${reason}`).toSorted();
  }
}
