import { collectionPath, refTo, SECRET } from '../../shared/cluster/resources.ts';
import { CLUSTER_GENERATOR } from '../../shared/kinds/kms-push-secret/generators.ts';
import { KMS_PUSH_SECRET } from '../../shared/kinds/kms-push-secret/spec.ts';
import { CHANGED, DUE, type EventType } from '../../shared/wire/protocol.ts';
import { projectIdOf } from '../stand-ins/kms-infisical.ts';
import { eventFor, FOLDER, type World } from './world.ts';

export const OUTBOX = { ...FOLDER, path: 'out' };
export const SOURCE = { TOKEN: 'planted-token', URL: 'planted-url' };
export const FINALIZER = 'pushsecret.kms.hanzo.ai/finalizer';

export interface PushOptions {
  metadata?: object;
  /** Merged into the spec. */
  spec?: object;
  /** Merged into the destination. */
  destination?: object;
  /** Merged into push.secret; null for none. */
  secret?: object | null;
  /** The ClusterGenerator for each name. One whose name has "uuid" in it is referred to as that kind. */
  generators?: Record<string, string>;
}

/** The KMSPushSecret "out" of the present test, which pushes the Secret "source" to OUTBOX. */
export class Pushes {
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  ref(name = 'out') {
    return refTo(KMS_PUSH_SECRET, this.#world.namespace, name);
  }

  /** Replaces the source's keys. */
  source(values: Record<string, string | Buffer> = SOURCE) {
    const entries = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
    return this.#world.put(this.#world.secretRef('source'), { data: Object.fromEntries(entries) });
  }

  generator(name: string, passwordSpec?: object) {
    const spec = passwordSpec ? { kind: 'Password', generator: { passwordSpec } } : { kind: 'UUID' };
    return this.#world.put(refTo(CLUSTER_GENERATOR, '', name), { spec });
  }

  apply({ metadata, spec, destination, secret, generators = {} }: PushOptions = {}, name = 'out') {
    const { kms, namespace } = this.#world;
    // Infisical makes no folder on a write.
    kms.put(OUTBOX, {});
    const projectId = kms.dialect === 'infisical' ? projectIdOf(FOLDER.project) : FOLDER.project;
    return this.#world.put(this.ref(name), {
      metadata,
      spec: {
        hostAPI: kms.url,
        authentication: { universalAuth: { credentialsRef: { secretName: 'login', secretNamespace: namespace } } },
        destination: { projectId, environmentSlug: 'prod', secretsPath: '/out', ...destination },
        push: {
          secret: secret === null ? undefined : { secretName: 'source', secretNamespace: namespace, ...secret },
          generators: Object.entries(generators).map(([destinationSecretName, generator]) => ({
            destinationSecretName,
            generatorRef: { kind: generator.includes('uuid') ? 'UUID' : 'Password', name: generator },
          })),
        },
        ...spec,
      },
    });
  }

  async sync(options: PushOptions = {}, name = 'out') {
    await this.apply(options, name);
    return this.look(name);
  }

  async look(name = 'out', type: EventType = CHANGED, engine = this.#world.engine) {
    return (await engine.handleEvents([eventFor(this.ref(name), type)], this.#world.nowMs + 50_000)).results[0];
  }

  due(name = 'out') {
    return this.look(name, DUE);
  }

  /** Deletes the object, and lets the engine look at it. */
  async remove() {
    await this.#world.delete(this.ref());
    return this.look();
  }

  remote(folder = OUTBOX): Record<string, string> {
    return Object.fromEntries(this.#world.kms.valuesIn(folder) ?? []);
  }

  get(name = 'out') {
    return this.#world.get(this.ref(name));
  }

  /** By type, less upstream's prefix. */
  async conditions(name = 'out'): Promise<Record<string, any>> {
    const all: any[] = (await this.get(name)).status?.conditions ?? [];
    return Object.fromEntries(all.map((condition) => [condition.type.replace('kms.hanzo.ai/', ''), condition]));
  }

  async ready(name = 'out') {
    return (await this.conditions(name)).Ready;
  }

  async managed(name = 'out') {
    return Object.values((await this.get(name)).status.managedSecrets);
  }

  /** The Secrets that hold generated values. */
  async generated(): Promise<any[]> {
    const { admin, namespace } = this.#world;
    const { items } = await admin.request<any>('GET', collectionPath(SECRET, namespace));
    return items.filter(({ metadata }: any) => metadata.name.includes('-generated-'));
  }
}
