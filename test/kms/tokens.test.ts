import { beforeEach, describe, expect, test } from 'vitest';
import { refTo, SECRET, SERVICE_ACCOUNT, TOKEN_TYPE } from '../../shared/cluster/resources.ts';
import { projectIdOf } from '../stand-ins/kms-infisical.ts';
import { Pushes, SOURCE } from '../support/pushes.ts';
import { eventFor, FOLDER, VALUES, World } from '../support/world.ts';

const world = new World();
const SCOPE = { projectSlug: 'acme', envSlug: 'prod', secretsPath: '/app', keys: Object.keys(VALUES) };
const TOKEN = 'st.4f1c.0123456789abcdef0123456789abcdef';

const reference = (secretName: string) => ({ secretName, secretNamespace: world.namespace });
const syncWith = (authentication: object, spec = {}, name = 'app') =>
  world.sync(name, { spec: { authentication, ...spec } });

beforeEach(() => world.useKms('infisical'));

describe('kubernetesAuth', () => {
  const account = (namespace = world.namespace) => refTo(SERVICE_ACCOUNT, namespace, 'shop');
  const login = (fields = {}, namespace = world.namespace) => ({
    identityId: 'id-1',
    serviceAccountRef: { name: 'shop', namespace },
    autoCreateServiceAccountToken: true,
    ...fields,
  });
  const syncAs = (fields = {}, namespace = world.namespace, name = 'app') =>
    syncWith({ kubernetesAuth: { ...login(fields, namespace), secretsScope: SCOPE } }, {}, name);
  const sentTokens = () =>
    world.kms.calls.filter(({ purpose }) => purpose === 'login').map(({ body }) => JSON.parse(body).jwt);
  const mints = () => world.proxy.writes().filter((write) => write.endsWith('/token'));

  /** The KMS asks the real API server about each token. */
  async function trust(namespace = world.namespace, audience?: string) {
    await world.put(account(namespace), {});
    world.kms.machineIdentities.set('id-1', {
      project: 'acme',
      route: 'kubernetes-auth',
      principal: `system:serviceaccount:${namespace}:shop`,
      async verify({ jwt: token }) {
        const review = { spec: { token, audiences: audience && [audience] } };
        const path = '/apis/authentication.k8s.io/v1/tokenreviews';
        return (await world.admin.request<any>('POST', path, review)).status.user.username;
      },
    });
  }

  test('one token of ten minutes serves every object and push of a ServiceAccount', async () => {
    await trust();
    const push = new Pushes(world);
    await push.source();
    await syncAs();
    await syncAs({}, world.namespace, 'second');
    await push.sync({ spec: { authentication: { kubernetesAuth: login() } } });
    expect([await world.data(), await world.data('second'), push.remote()]).toEqual([VALUES, VALUES, SOURCE]);
    expect((await world.conditions()).authenticated.message).toBe('Logged in with KUBERNETES_AUTH_MACHINE_IDENTITY.');
    const claims = sentTokens().map((jwt) => JSON.parse(Buffer.from(jwt.split('.')[1], 'base64url').toString()));
    expect([mints().length, claims.map(({ exp, iat }) => exp - iat)]).toEqual([1, [600]]);
    expect(JSON.stringify([world.logs, await world.get(world.ref())])).not.toContain(sentTokens()[0]);
  });

  test('the token has the audiences that are asked for', async () => {
    await trust(world.namespace, 'kms');
    await syncAs();
    expect(await world.ready()).toMatchObject({
      reason: 'LoginRejected',
      message: expect.stringContaining('audience'),
    });
    await syncAs({ serviceAccountTokenAudiences: ['other', 'kms'] });
    expect(await world.data()).toEqual(VALUES);
  });

  test("without minting, the token comes from the ServiceAccount's list of Secrets", async () => {
    await trust();
    await syncAs({ autoCreateServiceAccountToken: false });
    expect((await world.ready()).message).toContain('lists no Secret with a token');
    const token = await world.admin.serviceAccountToken(world.namespace, 'shop');
    await world.put(world.secretRef('legacy'), {
      metadata: { annotations: { 'kubernetes.io/service-account.name': 'shop' } },
      type: TOKEN_TYPE,
      stringData: { token },
    });
    await world.put(world.secretRef('opaque'), { stringData: { token: 'not a token' } });
    await world.put(account(), { secrets: ['gone', 'opaque', 'legacy'].map((name) => ({ name })) });
    await world.tick();
    expect([await world.data(), sentTokens(), mints()]).toEqual([VALUES, [token], []]);
  });

  test('a ServiceAccount that is missing is named, and one that is deleted stops serving at once', async () => {
    await syncAs();
    const missing = { reason: 'CredentialsMissing', message: expect.stringMatching(/ServiceAccount .*shop does not/) };
    expect(await world.ready()).toMatchObject(missing);
    await trust();
    await world.tick();
    expect(await world.data()).toEqual(VALUES);
    await world.delete(account());
    await world.due();
    expect(await world.ready()).toMatchObject(missing);
  });

  test("another namespace's token takes a grant for tokens too, even while it is cached", async () => {
    const other = await world.addNamespace();
    await trust(other);
    await world.sync('theirs', {
      namespace: other,
      spec: { authentication: { kubernetesAuth: { ...login({}, other), secretsScope: SCOPE } } },
    });
    expect(await world.data('theirs', other)).toEqual(VALUES);
    const grant = { from: [world.namespace], namespaces: [other] };
    await syncAs({}, other);
    for (const [grants, message] of [
      [[], 'is outside namespace'],
      [[grant], 'serviceAccountTokens: true'],
      [[{ ...grant, serviceAccountTokens: true }], 'Synced'],
    ] as const) {
      await world.settings({ grants });
      await world.tick();
      expect((await world.ready()).message).toContain(message);
    }
  });

  test('in kube-system even its own ServiceAccounts take that grant', async () => {
    const namespace = 'kube-system';
    await trust(namespace);
    const authentication = { kubernetesAuth: { ...login({}, namespace), secretsScope: SCOPE } };
    await world.sync('app', { namespace, spec: { authentication } });
    expect([(await world.ready('app', namespace)).reason, mints()]).toEqual(['NotGranted', []]);
  });

  test('no token is made for a server that has no route for it', async () => {
    await world.useKms('hanzo-cloud');
    await trust();
    await syncAs();
    expect(await world.ready()).toMatchObject({
      reason: 'Unsupported',
      message: expect.stringContaining('has no kubernetes-auth route'),
    });
    expect(mints()).toEqual([]);
  });
});

describe('a service token', () => {
  const syncFolder = (scope = {}, spec = {}) =>
    syncWith(
      {
        serviceToken: {
          serviceTokenSecretReference: reference('token'),
          secretsScope: { envSlug: 'prod', secretsPath: '/app', ...scope },
          ...spec,
        },
      },
      {},
    );
  const issue = (...paths: string[]) => {
    const scopes = paths.map((secretPath) => ({ environment: 'prod', secretPath }));
    world.kms.standingTokens.set(TOKEN, { route: 'service-token', project: 'acme', scopes });
  };

  beforeEach(async () => {
    issue('/**');
    await world.put(world.secretRef('token'), { stringData: { kmsToken: `\uFEFF ${TOKEN}.planted-key\r\n` } });
  });

  test('reads the whole folder and its imports, and sends no fourth part', async () => {
    const imported = ['first', 'second'].map((path) => ({ ...FOLDER, path }));
    for (const folder of imported) world.kms.put(folder, { USER: folder.path, 'SHARED.b64': btoa(folder.path) });
    world.kms.imports.set('app', imported);
    world.kms.put({ ...FOLDER, path: 'app/below' }, { BELOW: 'unseen' });
    await syncFolder();
    expect(await world.data()).toEqual({ ...VALUES, SHARED: 'first' });
    expect(new Set(world.kms.calls.flatMap(({ bearer }) => bearer ?? []))).toEqual(new Set([TOKEN]));
    expect((await world.conditions()).authenticated.message).toBe('Logged in with SERVICE_TOKEN.');
  });

  test('with recursive it reads the folders below, and a template learns where each value is', async () => {
    world.kms.put({ ...FOLDER, path: 'app/below' }, { USER: 'below' });
    const template = { data: { all: '{{ range $k, $v := . }}{{ $v.SecretPath }}/{{ $k }}={{ $v.Value }} {{ end }}' } };
    const serviceToken = {
      serviceTokenSecretReference: reference('token'),
      secretsScope: { envSlug: 'prod', secretsPath: '/app', recursive: true },
    };
    await world.sync('app', { spec: { authentication: { serviceToken } }, target: { template } });
    expect(await world.data()).toEqual({ all: '/app/PASSWORD=planted-password /app/below/USER=below ' });
  });

  test('a folder of 5,000 values arrives whole', async () => {
    world.kms.put(FOLDER, Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`K${index}`, `${index}`])));
    await syncFolder();
    expect(Object.keys(await world.data())).toHaveLength(5002);
  });

  test('tokenSecretReference alone goes by the scope of the token, if it has just one', async () => {
    const spec = { tokenSecretReference: reference('token') };
    await syncWith({}, spec);
    expect((await world.ready()).message).toContain('not for one folder alone');
    issue('/app');
    await world.due();
    expect(await world.data()).toEqual(VALUES);
  });

  test('tokenSecretReference fills in a name that serviceToken leaves empty', async () => {
    const serviceToken = {
      serviceTokenSecretReference: reference(''),
      secretsScope: { envSlug: 'prod', secretsPath: '/app' },
    };
    await syncWith({ serviceToken }, { tokenSecretReference: reference('token') });
    expect(await world.data()).toEqual(VALUES);
    expect((await world.send(eventFor(world.secretRef('token')))).affected).toMatchObject([{ name: 'app' }]);
  });

  test.each([
    ['the folder is emptied', () => world.kms.valuesIn(FOLDER)!.clear(), 'ValueMissing'],
    ['the token is for another folder', () => issue('/other', '/third'), 'AccessDenied'],
    ['one value is hidden', () => (world.kms.standingTokens.get(TOKEN)!.denied = ['USER']), 'AccessDenied'],
    ['the token is revoked', () => world.kms.standingTokens.clear(), 'LoginRejected'],
    ['a name cannot be a key', () => world.kms.put(FOLDER, { 'no spaces': 'x' }), 'InvalidTarget'],
    [
      'the Secret holds something else',
      () => world.put(world.secretRef('token'), { stringData: { kmsToken: 'st.a.b\r\nX-Planted: 1' } }),
      'LoginRejected',
    ],
  ])('when %s, the target keeps its data', async (_, disturb, reason) => {
    await syncFolder();
    await Promise.resolve(disturb());
    await world.due();
    expect([(await world.ready()).reason, await world.data()]).toEqual([reason, VALUES]);
  });

  test.each(['hanzo-cloud', 'lux', 'hanzo-kms'] as const)(
    'is not sent to %s, which has no such route',
    async (dialect) => {
      await world.useKms(dialect);
      await syncFolder();
      expect((await world.ready()).message).toContain('has no service-token route');
      expect(world.kms.calls.map(({ purpose }) => purpose)).toEqual(['probe']);
    },
  );
});

describe('serviceAccount', () => {
  const syncProject = (projectId = projectIdOf('acme')) =>
    syncWith({
      serviceAccount: { serviceAccountSecretReference: reference('key'), projectId, environmentName: 'prod' },
    });

  beforeEach(async () => {
    world.kms.standingTokens.set('sa.1.key', { route: 'service-accounts', project: 'acme' });
    world.kms.put({ ...FOLDER, path: '' }, { ROOT: 'value' });
    await world.put(refTo(SECRET, world.namespace, 'key'), { stringData: { serviceAccountAccessKey: 'sa.1.key' } });
  });

  test('reads the root folder of a project that it has a key for', async () => {
    world.kms.hasServiceAccounts = true;
    await syncProject('another');
    expect((await world.ready()).message).toContain('no key for this project');
    await syncProject();
    expect(await world.data()).toEqual({ ROOT: 'value' });
  });

  test("is told that today's Infisical has no route for it", async () => {
    await syncProject();
    expect(await world.conditions()).toMatchObject({
      authenticated: { status: 'False' },
      ready: { reason: 'Unsupported', message: expect.stringContaining('has no service-accounts route') },
    });
  });
});

test('of several logins the first is used, the others are named, and none stands in when it fails', async () => {
  const authentication = {
    serviceAccount: { serviceAccountSecretReference: reference('key'), projectId: 'p', environmentName: 'e' },
    serviceToken: { serviceTokenSecretReference: reference('token'), secretsScope: { envSlug: 'e', secretsPath: '/' } },
    kubernetesAuth: { identityId: 'id-1', serviceAccountRef: { name: 'a', namespace: 'b' }, secretsScope: SCOPE },
    universalAuth: { credentialsRef: reference('login'), secretsScope: SCOPE },
  };
  await syncWith(authentication);
  expect((await world.conditions()).authenticated.message).toBe(
    'Logged in with UNIVERSAL_MACHINE_IDENTITY. Not used: kubernetesAuth, serviceToken, serviceAccount.',
  );
  await world.delete(world.secretRef('login'));
  await world.look();
  expect((await world.ready()).message).toContain('/login does not exist');
});
