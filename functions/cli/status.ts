import { appByFlags } from './app-access.ts';
import type { ClusterFlags, StatusFlags } from './flags.ts';
import { log, print, printTable, SOMETHING_FAILS } from './output.ts';

export async function status(flags: ClusterFlags & StatusFlags): Promise<void> {
  const { rows, settingsProblem } = await appByFlags(flags).engine.fleet();
  if (settingsProblem) log('error', settingsProblem, { reason: 'InvalidSettings' });
  const sorted = rows.toSorted((a, b) => Number(b.state === 'Failing') - Number(a.state === 'Failing'));
  if (flags.output === 'json') {
    print(JSON.stringify(sorted, undefined, 2));
  } else if (rows.length === 0) {
    print('No objects found.');
  } else {
    const cells = sorted.map(({ kind, namespace, name, state, message }) => [kind, namespace, name, state, message]);
    printTable(['KIND', 'NAMESPACE', 'NAME', 'STATE', 'MESSAGE'], cells);
  }
  if (settingsProblem || rows.some(({ state }) => state === 'Failing')) process.exitCode = SOMETHING_FAILS;
}
