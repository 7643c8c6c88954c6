import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { Child } from '../../scripts/local-cluster/processes.ts';

/** Each of the demo's processes has its temporary folder on its command line. */
function startDemo() {
  const folder = mkdtempSync(join(tmpdir(), 'keyferry-demo-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const demo = new Child(process.execPath, [join(ROOT, 'scripts', 'demo.ts')], {
    TMPDIR: folder,
    KUBECONFIG: '/never/read',
  });
  const processes = () =>
    execFileSync('ps', ['-eww', '-o', 'args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.includes(folder));
  return { demo, traces: () => [...processes(), ...readdirSync(folder)] };
}

test('the demo syncs the examples, shows a rotation arrive, exits 0 and leaves nothing behind', async () => {
  const { demo, traces } = startDemo();
  expect([await demo.exited, demo.stderr]).toEqual([0, []]);
  expect(demo.stdout.filter((line) => /^KMS(Push)?Secret +shop +\w+ +Synced/.test(line))).toHaveLength(4);
  expect(demo.stdout).toContain('The KMS holds CACHE_PASSWORD and CACHE_USER in /cache.');
  expect(new Set(demo.stdout.filter((line) => line.includes('holds DB_PASSWORD='))).size).toBe(2);
  expect(traces()).toEqual([]);
});

test('even when it is killed it leaves nothing behind', async () => {
  const { demo, traces } = startDemo();
  await demo.until('the operator', () => demo.stdout.includes('00-settings.yaml'));
  expect(traces().join()).toContain('keyferry.js forward');
  await demo.stop('SIGKILL');
  await expect.poll(traces).toEqual([]);
});
