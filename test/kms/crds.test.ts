import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { manifestsIn } from '../../scripts/local-cluster/admin.ts';
import { OUR_CRD } from '../../scripts/local-cluster/operator.ts';
import { requestOptions } from '../../shared/cluster/connection.ts';
import { collectionPath } from '../../shared/cluster/resources.ts';
import { exchange } from '../../shared/http/transport.ts';
import { hasStock, STOCK_CRD, STOCK_KMS } from '../support/stock.ts';
import { FOLDER, KMS_SECRET, VALUES, World } from '../support/world.ts';

const manifestOf = (file: string): any => manifestsIn(readFileSync(file, 'utf8'))[0];

test.skipIf(!hasStock)('our CRD differs from the stock one only in its descriptions', () => {
  const withoutDescriptions = (file: string) =>
    JSON.parse(JSON.stringify(manifestOf(file).spec, (key, value) => (key === 'description' ? undefined : value)));
  expect(withoutDescriptions(OUR_CRD)).toEqual(withoutDescriptions(STOCK_CRD));
});

for (const [title, crd, isThere] of [
  ['our', OUR_CRD, true],
  ['the stock', STOCK_CRD, hasStock],
] as const) {
  describe.skipIf(!isThere)(`with ${title} CRD`, () => {
    const world = new World({ crds: [crd] });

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
  });
}
