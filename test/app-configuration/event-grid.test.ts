import { beforeEach, describe, expect, test } from 'vitest';
import { keyferry, logged, PROVIDER_CRD } from '../../scripts/local-cluster/operator.ts';
import { answerAnnouncement } from '../../shared/app/routes.ts';
import { CLOUDS } from '../../shared/base/identity.ts';
import { ISSUER, TENANT } from '../stand-ins/clouds/azure.ts';
import { Issuer } from '../stand-ins/clouds/issuer.ts';
import { startFunction } from '../support/functions.ts';
import { stopAfterTest } from '../support/processes.ts';
import { EVENT_GRID, every, FLAG, Providers, SECRET_SPEC, STORE, VAULT } from '../support/providers.ts';
import { World } from '../support/world.ts';

const world = new World({ clouds: true, crds: [PROVIDER_CRD] });
const azure = new Providers(world);
const PATH = '/announce/event-grid';
const DAILY = every('24h');
const VALIDATION = [
  { eventType: 'Microsoft.EventGrid.SubscriptionValidationEvent', data: { validationCode: 'code-1' } },
];
const watching = (keyFilter: string, more = {}) => ({
  configuration: { selectors: [{ keyFilter, ...more }], refresh: DAILY },
});
const asCloudEvent = ({ eventType, ...event }: any) => ({
  specversion: '1.0',
  source: '/subscriptions/1',
  type: eventType,
  ...event,
});

async function deliver(body: unknown, token: Promise<string> | string = azure.gridToken(), method = 'POST') {
  const headers = { authorization: `Bearer ${await token}`, 'webhook-request-origin': 'eventgrid.azure.net' };
  const log = (level: string, message: string) => world.logs.push({ level, message });
  return answerAnnouncement(world.engine, log, {
    method,
    path: PATH,
    headers,
    body: Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)),
  });
}

/** The providers that a delivery marks. */
async function markedBy(body: unknown) {
  world.forgetTraffic();
  expect((await deliver(body)).status).toBe(200);
  return world.proxy
    .writes()
    .map((write) => write.split('/').at(-1)!)
    .toSorted();
}

beforeEach(() => world.settings({ azure: { eventGrid: EVENT_GRID } }));

test('both handshakes are answered, and nothing is until it is set up', async () => {
  expect(await deliver(VALIDATION)).toEqual({ status: 200, json: { validationResponse: 'code-1' } });
  expect(await deliver('', '', 'OPTIONS')).toMatchObject({
    status: 200,
    headers: { 'webhook-allowed-origin': 'eventgrid.azure.net' },
  });
  expect((await deliver('{')).status).toBe(400);
  await world.settings();
  world.restart();
  expect([(await deliver(VALIDATION)).status, (await deliver('', '', 'OPTIONS')).status]).toEqual([404, 404]);
});

test("only Event Grid's token for our audience and tenant is taken, and a flood of others costs next to nothing", async () => {
  await azure.sync(watching('*'));
  azure.forgetTraffic();
  const claims = { iss: ISSUER, aud: EVENT_GRID.audience, appid: '4962773b-9cdb-44cf-a8bf-237846a00ab7' };
  const unsigned = [{ alg: 'none' }, { ...claims, exp: 2e9 }].map((part) =>
    Buffer.from(JSON.stringify(part)).toString('base64url'),
  );
  const tokens = [
    '',
    'a.b.c',
    `${unsigned.join('.')}.`,
    new Issuer().sign(claims),
    azure.gridToken({ aud: 'api://another' }),
    azure.gridToken({ iss: 'https://sts.windows.net/another/' }),
    azure.gridToken({ appid: azure.principal.clientId }),
    azure.gridToken({ exp: Math.floor(Date.now() / 1000) - 600 }),
  ];
  for (const body of [VALIDATION, [azure.settingEvent('color')]]) {
    for (const token of tokens) expect((await deliver(body, token)).status).toBe(401);
  }
  expect([world.proxy.requests.length, world.proxy.writes(), world.sky.internet.requests.length]).toEqual([2, [], 1]);
  const second = { iss: `https://login.microsoftonline.com/${TENANT}/v2.0`, appid: undefined, azp: claims.appid };
  expect((await deliver(VALIDATION, azure.gridToken(second))).status).toBe(200);
});

test('an event marks just the providers that it bears on, in either schema, and calls no store', async () => {
  azure.vault.set('db', 'x');
  const { id } = azure.vault.set('old', 'x');
  azure.refer('v.open', 'DB');
  azure.refer('v.pinned', `old/${id}`);
  const monitoring = { keyValues: [{ key: 'release' }] };
  const providers = {
    colors: watching('size,col*'),
    labelled: watching('col*', { labelFilter: 'prod' }),
    sentinel: { configuration: { selectors: [{ keyFilter: 'col*' }], refresh: { ...DAILY, monitoring } } },
    frozen: { configuration: { selectors: [{ keyFilter: 'col*' }] } },
    flags: {
      ...watching('none'),
      featureFlag: { selectors: [{ keyFilter: '*' }], refresh: DAILY },
      target: { configMapData: { type: 'json', key: 'file' } },
    },
    vault: { ...watching('v.*'), secret: { ...SECRET_SPEC, refresh: DAILY } },
    paused: watching('col*'),
  };
  for (const [name, spec] of Object.entries(providers)) await azure.sync(spec, name);
  await world.annotate(azure.ref('paused'), { 'keyferry.dev/paused': 'true' });
  azure.forgetTraffic();
  const newVersion = (name: string, kind = 'Secret', host = VAULT) => ({
    eventType: `Microsoft.KeyVault.${kind}NewVersionCreated`,
    data: { Id: `https://${host}/${kind.toLowerCase()}s/${name}/1` },
  });
  for (const [event, names] of [
    [azure.settingEvent('color'), ['colors']],
    [
      { ...azure.settingEvent('color', { label: 'prod' }), eventType: 'Microsoft.AppConfiguration.KeyValueDeleted' },
      ['labelled'],
    ],
    [azure.settingEvent('release'), ['sentinel']],
    [azure.settingEvent('.appconfig.featureflag/beta'), ['flags']],
    [azure.settingEvent('color', {}, 'other.azconfig.io'), []],
    [newVersion('db'), ['vault']],
    [newVersion('db', 'Certificate'), ['vault']],
    [newVersion('old'), []],
    [newVersion('db', 'Secret', 'other.vault.azure.net'), []],
    [{ eventType: 'Microsoft.Storage.BlobCreated' }, []],
  ] as const) {
    expect([await markedBy([event]), await markedBy(asCloudEvent(event))]).toEqual([names, names]);
  }
  expect([azure.requests(), azure.requests(VAULT)]).toEqual([[], []]);
});

test('a marked provider reads with the newest sync token, refreshes only that part, and loses its mark', async () => {
  await azure.sync({
    ...watching('*'),
    featureFlag: { selectors: [{ keyFilter: '*' }], refresh: DAILY },
    target: { configMapData: { type: 'json', key: 'file' } },
  });
  azure.store.lag();
  azure.store.set('.appconfig.featureflag/unannounced', '{}', FLAG);
  const older = azure.settingEvent('color');
  azure.store.set('color', 'blue');
  await Promise.all([
    deliver([azure.settingEvent('color')]),
    deliver([older]),
    deliver([azure.settingEvent('color', { syncToken: 'a\r\nb' })]),
  ]);
  await deliver([older]);
  world.restart();
  await azure.look();
  expect(JSON.parse((await azure.data()).file)).toEqual({ color: 'blue', feature_management: { feature_flags: [] } });
  azure.forgetTraffic();
  await azure.look();
  expect([Object.keys((await azure.get()).metadata.annotations), azure.requests()]).toEqual([
    ['keyferry.dev/ledger'],
    [],
  ]);
});

test('an event that comes during the refresh is not lost', async () => {
  await azure.sync(watching('*'));
  await deliver([azure.settingEvent('color')]);
  azure.store.after = async () => {
    azure.store.after = undefined;
    azure.store.set('color', 'blue');
    await deliver([azure.settingEvent('color')]);
  };
  await azure.look();
  expect(await azure.data()).toEqual({ color: 'blue' });
});

test('after a failed refresh the retries take over, and under the brake Event Grid is asked to come back', async () => {
  await azure.sync(watching('*'));
  azure.store.set('color', 'blue');
  await deliver([azure.settingEvent('color')]);
  world.sky.internet.intercept = ({ url }) => (url.host === STORE ? [500, ''] : undefined);
  await azure.look();
  world.sky.internet.intercept = undefined;
  await azure.later();
  expect(await azure.data()).toEqual({ color: 'blue' });
  await world.settings({ azure: { eventGrid: EVENT_GRID }, paused: true });
  world.restart();
  expect((await deliver([azure.settingEvent('color')])).status).toBe(503);
});

describe('on each host', () => {
  test.each(CLOUDS)(
    'the %s function takes the handshakes and an event, and its tick acts on the mark',
    async (cloud) => {
      await azure.sync(watching('*'));
      const platform = await startFunction(world.sky, cloud, { KEYFERRY_ANNOUNCEMENTS: 'on' });
      const send = async (body: unknown, type: string, token = '', method = 'POST') => {
        const headers = {
          authorization: `Bearer ${token}`,
          'content-type': type,
          'webhook-request-origin': 'eventgrid.azure.net',
        };
        return platform.call({ method, url: { pathname: PATH }, headers, body: body ? JSON.stringify(body) : '' });
      };
      const token = await azure.gridToken();
      expect(await send(VALIDATION, 'application/json', token)).toMatchObject([
        200,
        '{"validationResponse":"code-1"}',
        {},
      ]);
      expect(await send('', 'text/plain', '', 'OPTIONS')).toMatchObject([
        200,
        '{}',
        { 'webhook-allowed-origin': 'eventgrid.azure.net' },
      ]);
      azure.store.set('color', 'blue');
      const event = asCloudEvent(azure.settingEvent('color'));
      const type = 'application/cloudevents+json; charset=utf-8';
      expect([(await send(event, type))[0], (await send(event, type, token))[0]]).toEqual([401, 200]);
      await platform.tick();
      expect(await azure.data()).toEqual({ color: 'blue' });
    },
  );

  test('Azure has no such function unless it is asked for', async () => {
    const platform = await startFunction(world.sky, 'azure');
    expect((await platform.call({ method: 'POST', url: { pathname: PATH }, headers: {}, body: '[]' }))[0]).toBe(404);
  });

  test('keyferry run has a new secret in place without a tick, and serves nothing else at that address', async () => {
    azure.vault.set('db', 'first');
    azure.refer('db', 'db');
    const run = keyferry(
      ['run', '--kubeconfig', world.accounts.standalone, '--announce-listen', '127.0.0.1:0'],
      world.sky.internet.env,
    );
    stopAfterTest(run);
    const url = String((await logged(run, 'Serving announcements.')).url);
    await azure.apply({ secret: { ...SECRET_SPEC, refresh: DAILY } });
    await expect.poll(() => azure.status()).toMatchObject({ phase: 'Complete' });
    azure.vault.set('db', 'second');
    const event = {
      eventType: 'Microsoft.KeyVault.SecretNewVersionCreated',
      data: { Id: `https://${VAULT}/secrets/db/2` },
    };
    const request = {
      method: 'POST',
      headers: { authorization: `Bearer ${await azure.gridToken()}` },
      body: JSON.stringify([event]),
    };
    const statuses = await Promise.all(
      [`${url}/event-grid?x=1`, new URL('/v1/events', url), `${url}/constructor`].map(
        async (each) => (await fetch(each, request)).status,
      ),
    );
    expect(statuses).toEqual([200, 404, 404]);
    await expect.poll(() => world.data()).toEqual({ db: 'second' });
  });
});
