import { randomUUID } from 'node:crypto';
import { afterEach, beforeAll, beforeEach } from 'vitest';
import { refTo } from '../../shared/cluster/resources.ts';
import { PROVIDER } from '../../shared/kinds/app-configuration/spec.ts';
import { CHANGED, DUE, type EventType } from '../../shared/wire/protocol.ts';
import { StoreStandIn, type ItemFields } from '../stand-ins/clouds/app-configuration.ts';
import { ISSUER, TENANT } from '../stand-ins/clouds/azure.ts';
import { VaultStandIn } from '../stand-ins/clouds/key-vault.ts';
import { eventFor, type World } from './world.ts';

export const STORE = 'acme.azconfig.io';
export const VAULT = 'shop.vault.azure.net';
export const JSON_TYPE = { content_type: 'application/json' };
export const FLAG = { content_type: 'application/vnd.microsoft.appconfig.ff+json;charset=utf-8' };
export const REFERENCE = { content_type: 'application/vnd.microsoft.appconfig.keyvaultref+json;charset=utf-8' };
export const TLS = { tags: { '.kubernetes.secret.type': 'kubernetes.io/tls' } };
export const PRINCIPAL = { servicePrincipalReference: 'principal' };
export const SECRET_SPEC = { target: { secretName: 'app' }, auth: PRINCIPAL };
export const EVENT_GRID = { tenantId: TENANT, audience: 'api://keyferry' };
export const every = (interval: string) => ({ enabled: true, interval });

/**
 * The provider "app" of the present test, with a store and a vault of its own. The real SDKs reach them
 * under real host names. The Secrets "connection" and "principal" have credentials for them.
 */
export class Providers {
  store!: StoreStandIn;
  vault!: VaultStandIn;
  principal = { clientId: '', objectId: '', secret: 'planted-client-secret' };
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    beforeAll(() => world.sky.internet.enter());
    beforeEach(async () => {
      const { azure, internet } = world.sky;
      this.principal = { ...this.principal, clientId: randomUUID(), objectId: randomUUID() };
      azure.applications.set(this.principal.clientId, this.principal);
      [this.store, this.vault] = [new StoreStandIn(azure), new VaultStandIn(azure)];
      this.admit(this.principal.objectId);
      internet.services.set(STORE, this.store.serve).set(VAULT, this.vault.serve);
      await this.addCredentials(world.namespace);
      this.forgetTraffic();
    });
    afterEach(() => world.sky.internet.srv.clear());
  }

  admit(objectId: string): void {
    for (const { readers } of [this.store, this.vault]) readers.add(objectId);
  }

  async addCredentials(namespace: string): Promise<void> {
    const { clientId, secret } = this.principal;
    const put = (name: string, stringData: object) =>
      this.#world.put(this.#world.secretRef(name, namespace), { stringData });
    await put('connection', { azure_app_configuration_connection_string: this.store.connectionString(STORE) });
    await put('principal', { azure_client_id: clientId, azure_client_secret: secret, azure_tenant_id: TENANT });
  }

  forgetTraffic(): void {
    this.#world.forgetTraffic();
    this.#world.sky.internet.requests = [];
  }

  /** The paths asked of one host. */
  requests(host = STORE): string[] {
    return this.#world.sky.internet.requests.filter(({ url }) => url.host === host).map(({ url }) => url.pathname);
  }

  /** Makes `key` refer to `secret`, which is a name with any version. */
  refer(key: string, secret: string, fields: ItemFields = {}, host = VAULT) {
    return this.store.set(key, JSON.stringify({ uri: `https://${host}/secrets/${secret}` }), {
      ...REFERENCE,
      ...fields,
    });
  }

  ref(name = 'app', namespace = this.#world.namespace) {
    return refTo(PROVIDER, namespace, name);
  }

  /** Without an endpoint it uses the connection string. */
  apply(spec: Record<string, any> = {}, name = 'app', metadata: { namespace?: string; [field: string]: unknown } = {}) {
    const login = spec.endpoint ? {} : { connectionStringReference: 'connection' };
    return this.#world.put(this.ref(name, metadata.namespace), {
      metadata,
      spec: { ...login, ...spec, target: { configMapName: name, ...spec.target } },
    });
  }

  async sync(spec: Record<string, any> = {}, name = 'app') {
    await this.apply(spec, name);
    return this.look(name);
  }

  async look(name = 'app', type: EventType = CHANGED) {
    return (await this.#world.send(eventFor(this.ref(name), type))).results[0];
  }

  timer(name = 'app') {
    return this.look(name, DUE);
  }

  /** So many minutes later, a tick from a cold start. */
  async later(minutes = 1) {
    this.#world.nowMs += minutes * 60_000;
    this.#world.restart();
    return this.#world.tick();
  }

  get(name = 'app') {
    return this.#world.get(this.ref(name));
  }

  /** The metadata that upstream gives a target of the provider "app". */
  async owned() {
    const {
      apiVersion,
      kind,
      metadata: { name, uid },
    } = await this.get();
    return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }] };
  }

  async status(name = 'app') {
    return (await this.get(name)).status;
  }

  /** The ConfigMap's data; undefined if there is no ConfigMap. */
  async data(name = 'app') {
    const configMap = await this.#world.get(this.#world.configMapRef(name));
    return configMap && (configMap.data ?? {});
  }

  /** As Entra issues one to Event Grid. */
  gridToken(claims: object = {}) {
    return this.#world.sky.azure.entra.sign({
      iss: ISSUER,
      aud: EVENT_GRID.audience,
      appid: '4962773b-9cdb-44cf-a8bf-237846a00ab7',
      ...claims,
    });
  }

  /** In Event Grid's own schema. */
  settingEvent(key: string, data: object = {}, host = STORE) {
    const subject = `https://${host}/kv/${encodeURIComponent(key)}`;
    return {
      id: randomUUID(),
      eventType: 'Microsoft.AppConfiguration.KeyValueModified',
      subject,
      data: { key, syncToken: this.store.syncToken, ...data },
    };
  }
}
