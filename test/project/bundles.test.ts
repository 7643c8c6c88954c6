import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect, test } from 'vitest';
import { PARAMETERS } from '../../infra/serverless/parameters.js';
import { functionZip } from '../../scripts/build/function-zip.js';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { CLOUDS } from '../../shared/base/identity.ts';

/** Text that only that library has. */
const SIGNS = {
  sts: 'AWS_USE_FIPS_ENDPOINT',
  sqs: 'AmazonSQS',
  google: 'GCE_METADATA_HOST',
  entra: 'ManagedIdentityCredential',
  storageQueue: 'QueueMessagesList',
  kubeConfig: 'inClusterContext',
};

/** The libraries in a module, and in all that it imports before it runs. */
function loadedAtStart(files: Record<string, Uint8Array>, entry: string) {
  const texts = new Map([[entry, '']]);
  for (const name of texts.keys()) {
    texts.set(name, Buffer.from(files[name]!).toString());
    for (const [, imported = ''] of texts.get(name)!.matchAll(/(?:from|import)"\.\/([^"]+)"/g))
      if (!texts.has(imported)) texts.set(imported, '');
  }
  return Object.entries(SIGNS).flatMap(([library, sign]) =>
    [...texts.values()].some((text) => text.includes(sign)) ? [library] : [],
  );
}

test.each([
  ['aws', 'sts'],
  ['gcp', 'google'],
  ['azure', 'entra'],
] as const)('the %s function starts with %s alone', async (cloud, library) => {
  expect(loadedAtStart(unzipSync(await functionZip(cloud)), 'handler.js')).toEqual([library]);
});

test("keyferry run starts with no cloud's SDK", () => {
  const names = readdirSync(join(ROOT, 'dist'));
  const files = Object.fromEntries(names.map((name) => [name, readFileSync(join(ROOT, 'dist', name))]));
  expect(
    loadedAtStart(
      files,
      names.find((name) => name.startsWith('run-'))!,
    ),
  ).toEqual(['kubeConfig']);
});

test.each(CLOUDS)('the manual has every parameter of %s', (cloud) => {
  const manual = ['deploy.md', `deploy-${cloud}.md`]
    .map((page) => readFileSync(join(ROOT, 'docs', page), 'utf8'))
    .join();
  expect(Object.keys(PARAMETERS[cloud]).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
