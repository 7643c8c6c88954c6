import { onTestFinished } from 'vitest';
import { Child } from '../../scripts/local-cluster/processes.ts';

export function stopAfterTest(child: Child): void {
  onTestFinished(async () => {
    await child.stop();
  });
}

export async function runToEnd(program: string, words: string[], env = {}, cwd?: string) {
  const child = new Child(program, words, env, cwd);
  return { code: await child.exited, stdout: child.stdout.join('\n'), stderr: child.stderr.join('\n') };
}

/** Gives its stdout, or throws with all that it said. */
export async function succeed(outcome: ReturnType<typeof runToEnd>): Promise<string> {
  const { code, stdout, stderr } = await outcome;
  if (code !== 0) throw new Error(`${stdout}\n${stderr}`);
  return stdout;
}
