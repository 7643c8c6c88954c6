import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { DIGEST_KEY } from '../../shared/engine/system-objects.ts';
import { Pushes } from '../support/pushes.ts';
import { FOLDER, LOGIN, VALUES, World } from '../support/world.ts';

const world = new World();

/** Everything that we publish, the targets' data aside. */
async function published(replies: unknown[]): Promise<string> {
  const sent = world.proxy.requests.map(({ url, body }) => [url, body && { ...JSON.parse(body), data: undefined }]);
  return JSON.stringify([sent, world.logs, replies, await world.events(), await world.engine.fleet()]);
}

function traces(value: string): string[] {
  const hashes = ['md5', 'sha1', 'sha256'].map((algorithm) => createHash(algorithm).update(value).digest());
  const encoded = [Buffer.from(value), ...hashes].flatMap((bytes) => [bytes.toString('hex'), bytes.toString('base64')]);
  return [value, ...encoded.map((text) => text.slice(0, 12))];
}

test('no value, credential or token shows, whatever the source or the API server echoes', async () => {
  const { PASSWORD } = VALUES;
  const replies: unknown[] = [await world.sync()];
  const retry = async () => replies.push(await world.due(), await world.tick({ all: true }));
  for (const answer of [
    [500, { message: PASSWORD }],
    [400, PASSWORD],
    [200, `{"value": ${PASSWORD}`],
    [302, '', { location: `/${PASSWORD}` }],
  ]) {
    world.kms.tamper = ({ purpose }) => (purpose === 'read' ? (answer as any) : undefined);
    await retry();
  }
  world.restart();
  world.kms.tamper = ({ purpose, body }) => (purpose === 'login' ? [401, body] : undefined);
  await retry();
  world.restart();
  world.kms.tamper = undefined;

  world.kms.put(FOLDER, { 'X.b64': PASSWORD, '.dockerconfigjson': PASSWORD });
  replies.push(await world.sync('base64', { scope: { keys: ['X.b64'] } }));
  replies.push(
    await world.sync('typed', {
      scope: { keys: ['.dockerconfigjson'] },
      target: { secretType: 'kubernetes.io/dockerconfigjson' },
    }),
  );
  replies.push(await world.sync('in-url', { spec: { hostAPI: `https://user:${'planted-in-url'}@kms.example.com` } }));
  world.proxy.intercept = ({ method, url, body }, response) =>
    method === 'POST' &&
    url.endsWith('/secrets') &&
    response
      .writeHead(400)
      .end(JSON.stringify({ message: `admission webhook "check.example.com" denied the request: ${body}` }));
  replies.push(await world.sync('denied'));

  const reasons = new Set(world.errors.map(({ reason }) => reason));
  expect([...reasons]).toEqual([
    'SourceError',
    'UnexpectedReply',
    'Redirected',
    'LoginRejected',
    'InvalidValue',
    'ClusterError',
    'InvalidSpec',
  ]);
  expect((await world.ready('denied')).message).toContain('check.example.com');
  expect((await world.ready('in-url')).message).not.toContain('planted-in-url');
  const text = await published(replies);
  const tokens = world.kms.calls.flatMap(({ bearer }) => bearer ?? []);
  expect(
    [...[...Object.values(VALUES), LOGIN.clientSecret].flatMap(traces), ...tokens].filter((trace) =>
      text.includes(trace),
    ),
  ).toEqual([]);
});

test('nor does a template that fails on a value, a push that is refused, or a generated value', async () => {
  const replies: unknown[] = [];
  const uses = [
    'mustFromJson',
    'b64dec',
    'fromYaml',
    'semver',
    'mustToDate "2006"',
    'pkcs12key',
    'jwkPublicKeyPem',
    'fail',
    'filterPEM "X"',
    'index $.USER',
    'until',
  ];
  const sources = [
    ...uses.map((use) => `{{ .PASSWORD.Value | ${use} }}`),
    '{{ mustRegexMatch (print .PASSWORD.Value "(") "" }}',
    '{{ (index . .PASSWORD.Value).Value.Nope }}',
    '{{ range .PASSWORD.Value }}{{ end }}',
    '{{ urlParse (print ":" .PASSWORD.Value) }}',
  ];
  for (const [index, source] of sources.entries()) {
    replies.push(await world.sync(`template-${index}`, { target: { template: { data: { key: source } } } }));
  }
  expect(world.errors.map(({ reason }) => reason)).toEqual(sources.map(() => 'TemplateError'));

  const push = new Pushes(world);
  await push.source();
  await push.generator('strong', {});
  const template = { includeAllSecrets: true, data: { SALT: '{{ randAlpha 32 }}' } };
  replies.push(await push.sync({ secret: { template }, generators: { MADE: 'strong' } }));
  const pushed = Object.values(push.remote());
  await push.source({ TOKEN: 'planted-refused' });
  world.kms.before = ({ purpose, body }) => (purpose === 'write' ? [400, { message: body }] : undefined);
  replies.push(await push.look());
  expect([pushed.length, (await push.ready()).reason]).toEqual([4, 'WriteRefused']);
  const text = await published(replies);
  expect(
    [VALUES.PASSWORD, 'planted-refused', ...pushed].flatMap(traces).filter((trace) => text.includes(trace)),
  ).toEqual([]);
});

test('every digest depends on the key and on the target, so none can be matched against a guess', async () => {
  const digests = async (name: string) => {
    const { annotations } = (await world.get(world.secretRef(name))).metadata;
    return JSON.stringify(annotations).match(/[0-9a-f]{32}/g) ?? [];
  };
  await world.sync('victim');
  await world.sync('guess');
  const first = await digests('victim');
  await world.delete(DIGEST_KEY);
  const guessed = await digests('guess');
  await world.delete(world.secretRef('victim'));
  await world.tick();
  const others = [...guessed, ...(await digests('victim'))];
  expect([first.length, others.length]).toEqual([3, 6]);
  expect(first.filter((digest) => others.includes(digest))).toEqual([]);
});
