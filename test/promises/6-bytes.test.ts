import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FOLDER, World } from '../support/world.ts';

const world = new World();
const base64 = (value: string | Uint8Array) => Buffer.from(value).toString('base64');
const spec = { managedKubeConfigMapReferences: [{ configMapName: 'app', configMapNamespace: '' }] };

test('text arrives byte for byte, and is then seen to be unchanged', async () => {
  const awkward = [
    '',
    ' padded ',
    'a\r\nb\n',
    '\uFEFFbom',
    '\0\u001b',
    '12345678901234567890',
    '1.10',
    'null',
    '<&>\u2028',
    '😀é',
  ];
  const texts = [...awkward];
  await fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => void texts.push(text)),
    { seed: 6, numRuns: 40 },
  );
  const values = Object.fromEntries([
    ...texts.map((text, index) => [`k${index}`, text]),
    ['__proto__', 'a key like any other'],
  ]);
  world.kms.put(FOLDER, values);
  await world.sync('app', { scope: { keys: Object.keys(values) }, spec });
  const stored = [await world.data(), (await world.get(world.configMapRef())).data];
  for (const data of stored) expect(new Map(Object.entries(data))).toEqual(new Map(Object.entries(values)));
  world.forgetTraffic();
  await world.tick({ all: true });
  expect(world.proxy.writes()).toEqual([]);
});

test('X.b64 arrives decoded as X; in a ConfigMap as binaryData only while it is not UTF-8', async () => {
  const everyByte = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  world.kms.put(FOLDER, { 'blob.b64': ` ${base64(everyByte).replace(/.{64}/g, '$&\r\n')}\n` });
  await world.sync('app', { scope: { keys: ['blob.b64'] }, spec });
  expect((await world.get(world.secretRef())).data).toEqual({ blob: base64(everyByte) });
  expect((await world.get(world.configMapRef())).binaryData).toEqual({ blob: base64(everyByte) });
  world.kms.put(FOLDER, { 'blob.b64': base64('text') });
  await world.due();
  const { data, binaryData } = await world.get(world.configMapRef());
  expect([data, binaryData]).toEqual([{ blob: 'text' }, undefined]);
});

test.each(['YQ', 'YQ==YQ==', 'Y Q==', '-_-_', '===='])(
  '%s is not base64, and is refused rather than guessed at',
  async (text) => {
    world.kms.put(FOLDER, { 'X.b64': text });
    await world.sync('app', { scope: { keys: ['X.b64'] } });
    expect([(await world.ready()).reason, await world.data()]).toEqual(['InvalidValue', undefined]);
  },
);

test.each([
  ['a JSON number, whose digits would not survive', Buffer.from('{"value":12345678901234567890}')],
  ['half a surrogate pair', Buffer.from('{"value":"\\ud800"}')],
  ['bytes that are not UTF-8', Buffer.from('{"value":"\xff"}', 'latin1')],
])('%s is refused, not altered', async (_, body) => {
  world.kms.tamper = ({ purpose }, response) => {
    if (purpose === 'read') response.writeHead(200).end(body);
  };
  await world.sync();
  expect([(await world.ready()).reason, await world.data()]).toEqual(['UnexpectedReply', undefined]);
});
