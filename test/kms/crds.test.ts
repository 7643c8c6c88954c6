import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { manifestsIn } from '../../scripts/local-cluster/admin.ts';
import { KMS_CRDS } from '../../scripts/local-cluster/operator.ts';
import { requestOptions } from '../../shared/cluster/connection.ts';
import { collectionPath } from '../../shared/cluster/resources.ts';
import { exchange } from '../../shared/http/transport.ts';
import { Pushes, SOURCE } from '../support/pushes.ts';
import { hasStock, specWithoutDescriptions, STOCK_KMS_CRDS, STOCK_KMS } from '../support/stock.ts';
import { FOLDER, KMS_SECRET, VALUES, World } from '../support/world.ts';

const manifestOf = (file: string): any => manifestsIn(readFileSync(file, 'utf8'))[0];

test.skipIf(!hasStock)('our CRDs differ from the stock ones only in their descriptions', () => {
  expect(KMS_CRDS.map(specWithoutDescriptions)).toEqual(STOCK_KMS_CRDS.map(specWithoutDescriptions));
});

for (const [title, crds, isThere] of [
  ['our', KMS_CRDS, true],
  ['the stock', STOCK_KMS_CRDS, hasStock],
] as const) {
  describe.skipIf(!isThere)(`with ${title} CRD`, () => {
    const world = new World({ crds });

    test('an object fails, is cured, rotates and then rests, and the printer columns follow', async () => {
      const columns = async () => {
        const accept = 'application/json;as=Table;v=v1;g=meta.k8s.io';
        const options = await requestOptions(
          world.admin.connection,
          'GET',
          collectionPath(KMS_SECRET, world.namespace),
          { accept },
        );
        const { body } = await exchange(options, undefined, { timeoutMs: 10_000, maxBytes: Infinity });
        const { columnDefinitions, rows } = JSON.parse(body.toString());
        return Object.fromEntries(
          columnDefinitions.map(({ name }: any, index: number) => [name, rows[0].cells[index]]),
        );
      };
      await world.sync('app', { scope: { keys: ['LATE'] } });
      expect(await columns()).toMatchObject({
        Authenticated: 'True',
        Synced: 'False',
        Message: expect.stringContaining('"LATE"'),
      });
      for (const value of ['first', 'second']) {
        world.kms.put(FOLDER, { LATE: value });
        await world.due();
        expect(await world.data()).toEqual({ LATE: value });
      }
      expect(await columns()).toMatchObject({ Authenticated: 'True', Synced: 'True' });
      world.forgetTraffic();
      await world.tick({ all: true });
      expect(world.proxy.writes()).toEqual([]);
    });

    test.skipIf(!hasStock)("upstream's example syncs once its placeholders are filled in", async () => {
      const { metadata, spec } = manifestOf(join(STOCK_KMS, 'example-kmssecret.yaml'));
      const { universalAuth } = spec.authentication;
      universalAuth.credentialsRef = { secretName: 'login', secretNamespace: world.namespace };
      universalAuth.secretsScope = {
        projectSlug: 'acme',
        envSlug: 'prod',
        secretsPath: '/app',
        keys: Object.keys(VALUES),
      };
      spec.managedKubeSecretReferences[0].secretNamespace = world.namespace;
      await world.put(world.ref(metadata.name), {
        metadata,
        spec: { ...spec, hostAPI: `${world.kms.url}/api`, authentication: { universalAuth } },
      });
      await world.tick();
      expect(await world.data('managed-secret')).toEqual(VALUES);
      expect((await world.get(world.secretRef('managed-secret'))).metadata).toMatchObject({
        labels: metadata.labels,
        annotations: metadata.annotations,
      });
    });

    test.skipIf(!hasStock)('so does its example with a template', async () => {
      const { spec } = manifestOf(join(STOCK_KMS, 'example-kmssecret-template.yaml'));
      const { template } = spec.managedKubeSecretReferences[0];
      const values = { KEY: 'key', BINARY_KEY_BASE64: btoa('bytes') };
      world.kms.put(FOLDER, values);
      await world.sync('app', { scope: { keys: Object.keys(values) }, target: { template } });
      expect(await world.data()).toEqual({ ...values, SSH_KEY: '/app key', BINARY_KEY: 'bytes' });
    });

    test.skipIf(!hasStock)('and its push and generator, with every login set, and then they rest', async () => {
      const push = new Pushes(world);
      const { resyncInterval, updatePolicy, deletionPolicy, authentication } = manifestOf(
        join(STOCK_KMS, 'example-pushsecret.yaml'),
      ).spec;
      authentication.universalAuth.credentialsRef = { secretName: 'login', secretNamespace: world.namespace };
      await world.admin.apply(manifestOf(join(STOCK_KMS, 'example-clustergenerator.yaml')));
      await push.source();
      await push.sync({
        spec: { resyncInterval, updatePolicy, deletionPolicy, authentication },
        generators: { PIN: 'password-generator' },
      });
      expect(push.remote()).toEqual({ ...SOURCE, PIN: expect.stringMatching(/^[\d_$@-]{10}$/) });
      world.forgetTraffic();
      await world.tick({ all: true });
      expect([world.proxy.writes(), world.kms.count('write')]).toEqual([[], 0]);
      await push.remove();
      expect([push.remote(), await push.get()]).toEqual([{}, undefined]);
    });
  });
}
