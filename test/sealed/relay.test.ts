import { privateDecrypt } from 'node:crypto';
import { dump } from 'js-yaml';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { serveRelay } from '../../functions/forwarder/relay.ts';
import { SEALED_CRD } from '../../scripts/local-cluster/operator.ts';
import { urlOf } from '../../shared/http/listen.ts';
import { KEY_LABEL, sealValue } from '../stand-ins/sealer.ts';
import { KEYS, mark, Seals } from '../support/seals.ts';
import { gate, VALUES, World } from '../support/world.ts';

const world = new World({ crds: [SEALED_CRD] });
const seals = new Seals(world);
let url: string;
let relayed: string[];

beforeEach(async () => {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  relayed = [];
  const relay = (path: string, body: Buffer) => (relayed.push(path), world.engine.relay(path, body));
  const log = (level: string, message: string) => world.logs.push({ level, message });
  url = urlOf(
    await serveRelay({ address: { host: '127.0.0.1', port: 0 }, receiver: { relay }, log, signal: stop.signal }),
  );
});

async function post(path: string, body: object | string, headers = {}) {
  const response = await fetch(`${url}/v1/${path}`, {
    method: 'POST',
    headers,
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return { status: response.status, text: await response.text(), retryAfter: response.headers.get('retry-after') };
}

test('the certificate is served as PEM, and many requests for it cost one call', async () => {
  const responses = await Promise.all(Array.from({ length: 50 }, () => fetch(`${url}/v1/cert.pem?timeout=5s`)));
  const [{ data }] = await seals.keySecrets();
  expect(new Set(await Promise.all(responses.map((response) => response.text())))).toEqual(
    new Set([atob(data['tls.crt'])]),
  );
  expect([responses[0]!.headers.get('content-type'), relayed.length]).toEqual(['application/x-pem-file', 1]);
});

test('verify says whether the values open, from JSON or YAML, and writes nothing', async () => {
  const good = seals.manifest();
  await world.engine.watches();
  world.forgetTraffic();
  const yaml = `\uFEFF---\n${dump(good, { skipInvalid: true })}---\n`.replaceAll('\n', '\r\n');
  const renamed = { ...good, metadata: { ...good.metadata, name: 'other' } };
  const cut = seals.manifest({ spec: { encryptedData: { USER: 'AA==' } } });
  const answers = await Promise.all(
    [good, yaml, renamed, cut, seals.manifest({ key: KEYS[1] })].map((body) => post('verify', body)),
  );
  expect([answers.map(({ status }) => status), answers[0]!.text, world.proxy.writes()]).toEqual([
    [200, 200, 409, 409, 409],
    '',
    [],
  ]);
});

test('no template is rendered, so no answer depends on a value', async () => {
  for (const guess of [VALUES.PASSWORD, 'wrong']) {
    const template = { data: { probe: `{{ if eq .PASSWORD "${guess}" }}{{ fail "hit" }}{{ end }}`, broken: '{{' } };
    const rotated = await post('rotate', seals.manifest({ template }));
    expect([(await post('verify', seals.manifest({ template }))).status, rotated.status]).toEqual([200, 200]);
    expect(Object.keys(JSON.parse(rotated.text).spec.encryptedData)).toEqual(Object.keys(VALUES));
  }
});

test('rotate seals with the newest key, and changes nothing else', async () => {
  const template = {
    metadata: { labels: { inner: 'label' } },
    type: 'example.com/custom',
    data: { url: '{{ .USER }}' },
  };
  const original = seals.manifest({ template, metadata: { labels: { outer: 'label' }, creationTimestamp: null } });
  await seals.addKey('second', KEYS[1]);
  const rotated = JSON.parse((await post('rotate', original)).text);
  expect({ ...rotated, spec: { ...rotated.spec, encryptedData: original.spec.encryptedData } }).toEqual(original);
  await world.patch(seals.keyRef('first'), { metadata: { labels: { [KEY_LABEL]: 'compromised' } } });
  await world.admin.apply(rotated);
  await seals.look();
  expect(await world.data()).toEqual({ ...VALUES, url: VALUES.USER });
  expect([(await post('verify', original)).status, (await post('rotate', original)).status]).toEqual([409, 409]);
});

test('rotate widens no scope, whatever the template or the object claims', async () => {
  const template = { metadata: { name: 'mine', namespace: 'mine', annotations: mark('cluster-wide') } };
  const { spec } = JSON.parse((await post('rotate', seals.manifest({ template }))).text);
  const block = Buffer.from(spec.encryptedData.USER, 'base64').subarray(2, 258);
  const unwrap = (label: string) =>
    privateDecrypt({ key: KEYS[0], oaepHash: 'sha256', oaepLabel: Buffer.from(label) }, block);
  expect(unwrap(`${world.namespace}/app`)).toHaveLength(32);
  expect((await post('rotate', seals.manifest({ metadata: { annotations: mark('cluster-wide') } }))).status).toBe(409);
});

test('rotate keeps the deprecated form', async () => {
  const data = sealValue(KEYS[0], `${world.namespace}/app`, JSON.stringify({ stringData: VALUES }));
  const rotated = JSON.parse((await post('rotate', seals.manifest({ values: {}, spec: { data } }))).text);
  await world.admin.apply(rotated);
  await seals.look();
  expect([rotated.spec.data === data, await world.data()]).toEqual([false, VALUES]);
});

test('a bad request gets its cause, and only a plausible one reaches the function', async () => {
  const one = dump(seals.manifest(), { skipInvalid: true });
  const many = seals.manifest({
    spec: { encryptedData: Object.fromEntries(Array.from({ length: 501 }, (_, n) => [n, ''])) },
  });
  for (const [body, status, words] of [
    ['{"kind": "planted', 400, 'Line 1'],
    ['a: &a [x]\nb: *a', 400, 'without aliases'],
    [{ kind: 'Secret', stringData: VALUES }, 400, 'one SealedSecret'],
    [`${one}---\n${one}`, 400, 'one SealedSecret'],
    [many, 413, '500 values'],
  ] as const) {
    const { text, ...answer } = await post('verify', body);
    expect([answer.status, text.includes(words), text.includes('planted')]).toEqual([status, true, false]);
  }
  relayed = [];
  const refused = [
    await post('verify', ''),
    await post('rotate', ' '.repeat(1024 * 1024 + 1)),
    await post('events', []),
    await fetch(`${url}/v1/verify`),
  ];
  expect([refused.map(({ status }) => status), relayed]).toEqual([[400, 413, 404, 405], []]);
});

test('one limit holds for all callers, whoever they claim to be, and tells kubeseal to wait', async () => {
  const startMs = performance.now();
  const answers = await Promise.all(
    Array.from({ length: 100 }, (_, n) =>
      post(n % 2 ? 'verify' : 'rotate', '{}', { 'x-forwarded-for': `10.0.0.${n}` }),
    ),
  );
  const limited = answers.filter(({ status }) => status === 429);
  expect([relayed.length + limited.length, limited[0]?.retryAfter]).toEqual([100, '1']);
  expect(relayed.length).toBeLessThanOrEqual(20 + (performance.now() - startMs) / 500);
  expect((await fetch(`${url}/v1/cert.pem`)).status).toBe(200);
  await expect.poll(async () => (await post('verify', seals.manifest())).status, { interval: 300 }).toBe(200);
});

test('only a few calls wait for the function at once', async () => {
  const held = gate();
  world.proxy.intercept = () => held.opened;
  const waiting = Array.from({ length: 8 }, () => post('verify', seals.manifest()));
  await expect.poll(() => relayed.length).toBe(8);
  expect(await post('verify', seals.manifest())).toMatchObject({ status: 429, retryAfter: '1' });
  held.open();
  await Promise.all(waiting);
  expect((await post('verify', seals.manifest())).status).toBe(200);
});

test('when the function fails, kubeseal is told to try again and learns no detail', async () => {
  world.proxy.intercept = (_, response) => response.writeHead(403).end('{}');
  expect(await post('verify', seals.manifest())).toEqual({
    status: 503,
    retryAfter: '1',
    text: expect.stringContaining('did not answer'),
  });
  expect(world.errors).toHaveLength(1);
});
