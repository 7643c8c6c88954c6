import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { manifestsIn } from '../../scripts/local-cluster/admin.ts';
import { keyferry, ROOT } from '../../scripts/local-cluster/operator.ts';
import type { Cloud } from '../../shared/base/identity.ts';
import type { MachineIdentity } from '../stand-ins/kms.ts';
import { stopAfterTest } from '../support/processes.ts';
import { post, startFunction } from '../support/functions.ts';
import { eventFor, FOLDER, VALUES, World } from '../support/world.ts';

const world = new World({ clouds: true });
const ID = '0b1c6f0e-7d0a-4c3e-9f55-2f1d4c8a9b10';
const secretsScope = { projectSlug: 'acme', envSlug: 'prod', secretsPath: '/app', keys: Object.keys(VALUES) };

type Trust = Omit<MachineIdentity, 'project'>;
const azureTrust = (principal: string, resource: string): Trust => ({
  route: 'azure-auth',
  principal,
  verify: ({ jwt }) => world.sky.azure.holderOf(jwt, resource),
});
const signedTrust = (principal: string): Trust => ({
  route: 'gcp-auth',
  principal,
  verify: world.sky.gcp.verifySignedJwt,
});

const METHODS: Record<string, { cloud: Cloud; strategy: string; fields?: object; trust: () => Trust }> = {
  awsIamAuth: {
    cloud: 'aws',
    strategy: 'AWS_IAM_MACHINE_IDENTITY',
    trust: () => ({ route: 'aws-auth', principal: world.sky.aws.function.arn, verify: world.sky.aws.verifyLogin }),
  },
  gcpIdTokenAuth: {
    cloud: 'gcp',
    strategy: 'GCP_ID_TOKEN_MACHINE_IDENTITY',
    trust: () => ({ route: 'gcp-auth', principal: world.sky.gcp.function, verify: world.sky.gcp.verifyIdToken }),
  },
  gcpIamAuth: {
    cloud: 'gcp',
    strategy: 'GCP_IAM_MACHINE_IDENTITY',
    fields: { serviceAccountKeyFilePath: '/etc/old-operator/key.json' },
    trust: () => signedTrust(world.sky.gcp.function),
  },
  azureAuth: {
    cloud: 'azure',
    strategy: 'AZURE_MACHINE_IDENTITY',
    trust: () => azureTrust(world.sky.azure.function.objectId, 'https://management.azure.com/'),
  },
};

const trust = (identity: Trust) => world.kms.machineIdentities.set(ID, { ...identity, project: 'acme' });
const grant = (...identities: unknown[]) => world.settings({ grants: [{ from: [world.namespace], identities }] });
const apply = (method: string, fields = {}, name = 'app', namespace = world.namespace) =>
  world.apply(name, {
    namespace,
    spec: { authentication: { [method]: { identityId: ID, secretsScope, ...METHODS[method]?.fields, ...fields } } },
  });

async function lookFrom(cloud: Cloud) {
  const host = await startFunction(world.sky, cloud);
  return async (name = 'app', namespace = world.namespace) => {
    await post(host, eventFor(world.ref(name, namespace)));
    return world.ready(name, namespace);
  };
}

function run(env: object) {
  const operator = keyferry(['run', '--kubeconfig', world.accounts.standalone], { ...world.sky.internet.env, ...env });
  stopAfterTest(operator);
  return operator;
}

beforeEach(() => world.useKms('infisical'));

describe.each(Object.entries(METHODS))('%s', (method, { cloud, strategy, trust: trusted }) => {
  test('is refused until the grant that the refusal spells out is added, and only that namespace gains', async () => {
    trust(trusted());
    const look = await lookFrom(cloud);
    await apply(method);
    const { reason, message } = await look();
    expect([reason, world.kms.calls]).toEqual(['NotGranted', []]);

    await world.settings(`allowedHosts: [${world.kms.url}]\ngrants: [${/add (\{.*\}) to grants/.exec(message)![1]}]`);
    await apply(method, {}, 'second');
    await look();
    await look('second');
    expect([await world.data(), await world.data('second'), world.kms.count('login')]).toEqual([VALUES, VALUES, 1]);
    expect((await world.conditions()).authenticated.message).toBe(`Logged in with ${strategy}.`);

    const other = await world.addNamespace();
    await apply(method, {}, 'app', other);
    expect((await look('app', other)).reason).toBe('NotGranted');
  });

  test('is rejected by a KMS that trusts someone else', async () => {
    trust({ ...trusted(), principal: 'someone-else' });
    await grant(cloud);
    await apply(method);
    expect(await (await lookFrom(cloud))()).toMatchObject({
      reason: 'LoginRejected',
      message: expect.stringContaining('Check identityId'),
    });
  });

  test('works under keyferry run', async () => {
    trust(trusted());
    await grant(cloud);
    await apply(method);
    expect(await run(world.sky[cloud].functionEnv).until('the Secret', () => world.data())).toEqual(VALUES);
  });

  test('says so under keyferry run on a machine with no such identity', async () => {
    await grant(cloud);
    await apply(method);
    world.sky.internet.intercept = ({ url }) => (url.hostname === '127.0.0.1' ? undefined : [400, {}]);
    await run({}).until('the status', () => world.ready());
    expect(await world.conditions()).toMatchObject({
      authenticated: { status: 'False' },
      ready: { reason: 'NoIdentity' },
    });
    expect(world.kms.count('login')).toBe(0);
  });
});

test.each(['awsIamAuth', 'gcpIdTokenAuth', 'azureAuth'])(
  "the deploy pages' example with %s gets its Secret",
  async (method) => {
    const { cloud, trust: trusted } = METHODS[method]!;
    const example = (name: string) =>
      manifestsIn(
        readFileSync(join(ROOT, 'examples', 'cloud', `${name}.yaml`), 'utf8')
          .replace('https://app.infisical.com', world.kms.url)
          .replace('your-identity-id', ID),
      );
    const values = { DB_USER: cloud, DB_PASSWORD: 'planted' };
    trust(trusted());
    world.kms.put({ ...FOLDER, path: 'shop' }, values);
    await world.settings(example('settings')[0]!.settings as object);
    await world.admin.apply(...example(cloud));
    await (
      await lookFrom(cloud)
    )('database', 'shop');
    expect(await world.data('database', 'shop')).toEqual(values);
  },
);

test("a function says that it has no other cloud's identity", async () => {
  await grant('gcp');
  await apply('gcpIdTokenAuth');
  expect(await (await lookFrom('aws'))()).toMatchObject({
    reason: 'NoIdentity',
    message: expect.stringContaining('runs on aws, and has no gcp identity'),
  });
});

test('a server of another dialect is told nothing', async () => {
  await world.useKms('lux');
  await grant('aws');
  await apply('awsIamAuth');
  expect(await (await lookFrom('aws'))()).toMatchObject({
    reason: 'Unsupported',
    message: expect.stringContaining('lux dialect'),
  });
  expect(world.kms.count('login')).toBe(0);
});

test('a grant that is narrowed holds for its host and identity id alone, and a token outlives no grant', async () => {
  trust(METHODS.awsIamAuth!.trust());
  const look = await lookFrom('aws');
  await apply('awsIamAuth');
  const reasons = [];
  for (const narrowing of [
    { hosts: [world.kms.url], identityIds: [ID] },
    { hosts: ['https://kms.example.com'] },
    { identityIds: ['other'] },
    { hosts: [] },
  ]) {
    await grant({ cloud: 'aws', ...narrowing });
    reasons.push((await look()).reason);
  }
  expect(reasons).toEqual(['Synced', 'NotGranted', 'NotGranted', 'NotGranted']);
});

test('an identity id cannot name another service as the audience', async () => {
  await grant('gcp');
  await apply('gcpIdTokenAuth', { identityId: world.sky.gcp.values.function.url });
  expect([(await (await lookFrom('gcp'))()).reason, world.kms.calls]).toEqual(['InvalidSpec', []]);
});

test('an Azure resource or identity other than the default must be listed, so no object gets a token for the cluster', async () => {
  const { extra } = world.sky.azure;
  trust(azureTrust(extra.objectId, 'api://kms'));
  const look = await lookFrom('azure');
  const attempt = async (resource: string, identity: unknown) => {
    await grant(identity);
    await apply('azureAuth', { resource });
    return (await look()).reason;
  };
  const both = `api://kms&client_id=${extra.clientId}`;
  expect([
    await attempt('6dae42f8-4368-4678-94ff-3960e28e3630', 'azure'),
    await attempt(both, { cloud: 'azure', resources: ['api://kms'] }),
    await attempt(both, { cloud: 'azure', clientIds: [extra.clientId] }),
    world.kms.calls.length,
    await attempt(both, { cloud: 'azure', resources: ['api://kms'], clientIds: [extra.clientId] }),
  ]).toEqual(['NotGranted', 'NotGranted', 'NotGranted', 0, 'Synced']);
});

test('a key file is opened only if the grant lists it', async () => {
  const { gcp, internet } = world.sky;
  const [listed = '', unlisted = '', broken = ''] = ['listed', 'unlisted', 'broken'].map((name) =>
    join(internet.folder, `${name}.json`),
  );
  for (const file of [listed, unlisted]) writeFileSync(file, gcp.keyFile);
  writeFileSync(broken, '{"private_key": planted}');
  trust(signedTrust(gcp.keyed));
  const look = await lookFrom('gcp');
  const attempt = async (serviceAccountKeyFilePath: string, keyFiles: string[]) => {
    await grant({ cloud: 'gcp', keyFiles });
    await apply('gcpIamAuth', { serviceAccountKeyFilePath });
    return look();
  };
  // With none listed the function signs as itself, whom this KMS does not trust.
  expect((await attempt(unlisted, [])).reason).toBe('LoginRejected');
  expect(await attempt(unlisted, [listed])).toMatchObject({
    reason: 'NotGranted',
    message: expect.stringContaining(`keyFiles: ["${unlisted}"]`),
  });
  expect(await attempt(broken, [broken])).toMatchObject({
    reason: 'NoIdentity',
    message: expect.not.stringContaining('planted'),
  });
  expect((await attempt(listed, [listed])).reason).toBe('Synced');
});

test('the stand-in KMS takes no proof that was altered, is for another audience, or has expired', async () => {
  const { aws, azure, gcp } = world.sky;
  await grant('aws', 'gcp');
  const proofOf = async (method: string) => {
    trust(METHODS[method]!.trust());
    await apply(method, {}, method.toLowerCase());
    await (
      await lookFrom(METHODS[method]!.cloud)
    )(method.toLowerCase());
    return JSON.parse(world.kms.calls.findLast(({ purpose }) => purpose === 'login')!.body);
  };
  const signed = await proofOf('awsIamAuth');
  const headers = {
    ...JSON.parse(atob(signed.iamRequestHeaders)),
    'x-amz-date': new Date(Date.now() + 5000).toISOString().replace(/[-:]|\.\d+/g, ''),
  };
  await expect(aws.verifyLogin({ ...signed, iamRequestHeaders: btoa(JSON.stringify(headers)) })).rejects.toThrow(
    'falsy',
  );
  await expect(gcp.verifyIdToken({ ...(await proofOf('gcpIdTokenAuth')), identityId: 'other' })).rejects.toThrow(
    '"aud"',
  );
  await expect(gcp.verifyIdToken(await proofOf('gcpIamAuth'))).rejects.toThrow('signature');
  await expect(azure.holderOf(await azure.tokenFor('someone', 'api://kms', -1), 'api://kms')).rejects.toThrow('"exp"');
});
