import { readFileSync } from 'node:fs';
import { randomUUID } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { PROVIDER_CRD } from '../../scripts/local-cluster/operator.ts';
import { CLOUDS } from '../../shared/base/identity.ts';
import { refTo, SERVICE_ACCOUNT } from '../../shared/cluster/resources.ts';
import { TENANT } from '../stand-ins/clouds/azure.ts';
import { bearerOf } from '../stand-ins/clouds/cloud.ts';
import { VaultStandIn } from '../stand-ins/clouds/key-vault.ts';
import { post, startFunction } from '../support/functions.ts';
import { every, PRINCIPAL, Providers, SECRET_SPEC, STORE, VAULT } from '../support/providers.ts';
import { eventFor, World } from '../support/world.ts';

const world = new World({ clouds: true, crds: [PROVIDER_CRD] });
const azure = new Providers(world);
const endpoint = `https://${STORE}`;
const ENTRA = 'login.microsoftonline.com';
const WORKLOAD = { workloadIdentity: { serviceAccountName: 'shop' } };
const BOTH = [{ color: 'blue' }, { db: 'planted' }];
const both = async () => [await azure.data(), await world.data()];
const message = async (name = 'app') => (await azure.status(name)).message;
const syncAs = (auth: object | undefined, name = 'app') =>
  azure.sync({ endpoint, auth, secret: { target: { secretName: name }, auth } }, name);

/** An application that is federated with the ServiceAccount "shop". */
async function federate(annotations: object = { 'azure.workload.identity/tenant-id': TENANT }, account = 'shop') {
  const [clientId, objectId] = [randomUUID(), randomUUID()];
  world.sky.azure.applications.set(clientId, {
    objectId,
    account: `system:serviceaccount:${world.namespace}:${account}`,
  });
  azure.admit(objectId);
  await world.put(refTo(SERVICE_ACCOUNT, world.namespace, 'shop'), {
    metadata: { annotations: { 'azure.workload.identity/client-id': clientId, ...annotations } },
  });
}

beforeEach(() => {
  azure.store.set('color', 'blue');
  azure.vault.set('db', 'planted');
  azure.refer('db', 'db');
});

describe('a connection string', () => {
  const use = (text: string) =>
    world.put(world.secretRef('connection'), { stringData: { azure_app_configuration_connection_string: text } });

  test('may be in any order and case, and saved with odd spacing', async () => {
    const { id, secret } = azure.store.accessKey;
    await use(`\uFEFFsecret=${secret}; ID=${id};\r\nEndpoint=${endpoint}/;\r\n`);
    await azure.sync({ secret: SECRET_SPEC });
    expect(await both()).toEqual(BOTH);
  });

  test.each([
    ['Id=a;Secret=cGxhbnRlZA==', 'not of the form'],
    ['Endpoint=cGxhbnRlZA==;Id=a;Secret=cGxhbnRlZA==', 'must be an https URL'],
    [`Endpoint=${endpoint};Id=key-1;Secret=cGxhbnRlZA==`, 'rejected the access key'],
    ['Endpoint=https://store.example.com;Id=a;Secret=cGxhbnRlZA==', 'HostNotAllowed'],
  ])('%s is refused, and never quoted', async (text, cause) => {
    await use(text);
    await azure.sync();
    expect([await message(), azure.requests('store.example.com')]).toEqual([expect.stringContaining(cause), []]);
    expect(JSON.stringify([await azure.get(), world.logs, await world.events()])).not.toContain('cGxhbnRlZA');
  });
});

describe('an application', () => {
  test('with a secret logs in once for each resource, whatever the number of providers', async () => {
    await syncAs(PRINCIPAL);
    await syncAs(PRINCIPAL, 'second');
    expect([await both(), await world.data('second'), azure.requests(ENTRA).length]).toEqual([BOTH, BOTH[1], 2]);
    world.nowMs += 3_600_000;
    await world.annotate(azure.ref(), { 'keyferry.dev/refresh': 'now' });
    await azure.look();
    expect(azure.requests(ENTRA)).toHaveLength(4);
  });

  test('with a wrong secret gets the code of Entra, the same each time, and is cured at once', async () => {
    await world.patch(world.secretRef('principal'), { stringData: { azure_client_secret: 'planted-wrong' } });
    await syncAs(PRINCIPAL);
    await azure.later();
    expect([await message(), world.errors.length]).toEqual([
      expect.stringMatching(/^LoginRejected: .*AADSTS7000215/),
      1,
    ]);
    await azure.addCredentials(world.namespace);
    await azure.look();
    expect(await both()).toEqual(BOTH);
  });

  test('that is federated logs in with a token of its ServiceAccount, in the tenant of the settings if that names none', async () => {
    await syncAs(WORKLOAD);
    expect(await message()).toContain('/shop does not exist');
    await federate({});
    await world.tick();
    expect(await message()).toContain('azure.tenantId');
    await world.settings({ azure: { tenantId: TENANT } });
    await azure.later();
    expect(await both()).toEqual(BOTH);
  });

  test('that is federated with another account, or has no role, is told so', async () => {
    await federate(undefined, 'other');
    await syncAs(WORKLOAD);
    expect(await message()).toMatch(/AADSTS700213.*federated credential/);
    azure.store.readers.clear();
    await syncAs(PRINCIPAL);
    expect(await message()).toContain('App Configuration Data Reader');
  });

  test("may differ for each vault, and the store's login is not the vault's default", async () => {
    const second = new VaultStandIn(world.sky.azure);
    world.sky.internet.services.set('second.vault.azure.net', second.serve);
    second.readers.add(azure.principal.objectId);
    second.set('db', 'from the second');
    azure.refer('other', 'db', {}, 'SECOND.vault.azure.net');
    await federate();
    azure.vault.readers.delete(azure.principal.objectId);
    const keyVaults = [{ uri: 'https://Second.vault.azure.net/', ...PRINCIPAL }];
    await azure.sync({ endpoint, auth: WORKLOAD, secret: { ...SECRET_SPEC, auth: { keyVaults } } });
    expect(await message()).toMatch(/^NoIdentity: App Configuration key "db"/);
    await azure.sync({ endpoint, auth: WORKLOAD, secret: { ...SECRET_SPEC, auth: { ...WORKLOAD, keyVaults } } });
    expect(await world.data()).toEqual({ db: 'planted', other: 'from the second' });
  });

  test("gives a vault no token for another resource, whatever the vault's challenge asks", async () => {
    azure.vault.challengedResource = 'https://management.azure.com';
    await syncAs(PRINCIPAL);
    const tokens = world.sky.internet.requests
      .filter(({ url }) => url.host === VAULT)
      .map(bearerOf)
      .filter(Boolean);
    expect(tokens.map((jwt) => JSON.parse(Buffer.from(jwt.split('.')[1]!, 'base64url').toString()).aud)).toEqual([
      'https://vault.azure.net',
    ]);
  });
});

describe('a deployed function', () => {
  test.each(CLOUDS)('on %s syncs with workload identity', async (cloud) => {
    await federate();
    await azure.apply({ endpoint, auth: WORKLOAD, secret: { ...SECRET_SPEC, auth: WORKLOAD } });
    await post(await startFunction(world.sky, cloud), eventFor(azure.ref()));
    expect(await both()).toEqual(BOTH);
  });

  test('on another cloud says what to use in place of a managed identity', async () => {
    await world.settings({ grants: [{ from: ['*'], identities: ['azure'] }] });
    await azure.apply({ endpoint, auth: {} });
    await post(await startFunction(world.sky, 'aws'), eventFor(azure.ref()));
    expect(await message()).toMatch(/^NoIdentity: .*workloadIdentity.serviceAccountName/);
  });

  test('on Azure uses its managed identities as far as they are granted, but never for its own kubeconfig', async () => {
    const { function: own, extra, kubeconfigSecret } = world.sky.azure;
    world.sky.azure.kubeconfig = readFileSync(world.accounts.function, 'utf8');
    const platform = await startFunction(world.sky, 'azure', { KEYFERRY_KUBECONFIG_SECRET: kubeconfigSecret });
    azure.store.readers.add(own.objectId);
    azure.vault.readers.add(extra.objectId);
    let tries = 0;
    const outcomeWith = async (identities: unknown[]) => {
      await world.settings({ grants: [{ from: [world.namespace], identities }] });
      await azure.apply(
        { endpoint, secret: { ...SECRET_SPEC, auth: { managedIdentityClientId: extra.clientId } } },
        'app',
        { annotations: { try: `${++tries}` } },
      );
      await post(platform, eventFor(azure.ref()));
      return message();
    };
    expect([await outcomeWith([]), azure.requests()]).toEqual([
      expect.stringMatching(/^NotGranted: .*identities: \[\{cloud: azure, hosts/),
      [],
    ]);
    expect(await outcomeWith(['azure'])).toContain(`clientIds: ["${extra.clientId}"]`);
    const whole = [{ cloud: 'azure', clientIds: [extra.clientId] }];
    await outcomeWith(whole);
    expect(await both()).toEqual(BOTH);
    azure.refer('stolen', 'KubeConfig', {}, new URL(kubeconfigSecret).host);
    expect([await outcomeWith(whole), await both()]).toEqual([
      expect.stringContaining("keyferry's own way into the cluster"),
      BOTH,
    ]);
  });
});

describe('a store that does not serve', () => {
  const REPLICAS = ['acme-west.azconfig.io', 'acme-east.azconfig.io'];
  const hostsAsked = () => world.sky.internet.requests.map(({ url }) => url.host).filter((host) => host !== ENTRA);
  const answering = (answer: any, host = STORE) => {
    world.sky.internet.intercept = ({ url }) => (url.host.endsWith(host) ? answer : undefined);
  };

  beforeEach(() => {
    const { srv, services } = world.sky.internet;
    azure.store.delete('db');
    srv
      .set(`_origin._tcp.${STORE}`, [STORE])
      .set(`_alt0._tcp.${STORE}`, ['azconfig.io.example.com', REPLICAS[0]!])
      .set(`_alt1._tcp.${STORE}`, [REPLICAS[1]!]);
    for (const host of REPLICAS) services.set(host, azure.store.serve);
  });

  test.each([
    [500, {}],
    [408, {}],
    [429, { 'retry-after-ms': '60000' }],
  ])('with %i gives way to a replica of its own domain, and is left alone for a while', async (status, headers) => {
    answering([status, '', headers]);
    await azure.sync({ endpoint, auth: PRINCIPAL, configuration: { refresh: every('10s') } });
    await azure.timer();
    expect([await azure.data(), hostsAsked()]).toEqual([BOTH[0], [STORE, REPLICAS[0], REPLICAS[0]]]);
    answering(undefined);
    world.nowMs += 61_000;
    await azure.timer();
    expect(hostsAsked().at(-1)).toBe(STORE);
  });

  test('is named when its replicas fail too, and has none with discovery off or after a refusal', async () => {
    answering([503, ''], '.azconfig.io');
    await azure.sync();
    expect([await message(), hostsAsked()]).toEqual([
      expect.stringContaining(`SourceError: ${endpoint} `),
      [STORE, ...REPLICAS],
    ]);
    for (const [status, replicaDiscoveryEnabled] of [
      [503, false],
      [403, true],
    ] as const) {
      answering([status, '']);
      azure.forgetTraffic();
      world.restart();
      await azure.sync({ replicaDiscoveryEnabled });
      expect(new Set(hostsAsked())).toEqual(new Set([STORE]));
    }
  });

  test('shares its load with its replicas, if asked to', async () => {
    await azure.sync({ loadBalancingEnabled: true, configuration: { refresh: every('10s') } });
    await azure.timer();
    await azure.timer();
    expect(hostsAsked().toSorted()).toEqual([STORE, ...REPLICAS].toSorted());
  });

  test('is asked again after a short retry-after-ms, and not before a long one is over', async () => {
    let refusals = 2;
    world.sky.internet.intercept = () => (refusals-- > 0 ? [429, '', { 'retry-after-ms': '20' }] : undefined);
    await azure.sync({ replicaDiscoveryEnabled: false });
    expect([await azure.data(), hostsAsked().length]).toEqual([BOTH[0], 3]);
    answering([429, '', { 'retry-after-ms': '120000' }]);
    for (const name of ['a', 'b']) await azure.sync({ replicaDiscoveryEnabled: false }, name);
    expect([await message('b'), hostsAsked().length]).toEqual([expect.stringContaining('RateLimited'), 4]);
  });

  test.each([
    ['a page of HTML', [200, '<html>planted</html>'], 'UnexpectedReply'],
    ['JSON that is no list', [200, { planted: true }], 'UnexpectedReply'],
    ['a 404', [404, 'planted'], 'UnexpectedReply'],
    ['a redirect', [307, '', { location: 'https://store.example.com/kv' }], 'Redirected'],
  ])('with %s does not empty the ConfigMap', async (_, answer, reason) => {
    await azure.sync({ configuration: { refresh: every('1m') } });
    answering(answer);
    await azure.later();
    expect([await message(), await azure.data(), new Set(hostsAsked())]).toEqual([
      expect.stringMatching(`^${reason}: (?!.*planted)`),
      BOTH[0],
      new Set([STORE]),
    ]);
  });
});
