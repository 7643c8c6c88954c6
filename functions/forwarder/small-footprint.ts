import { setFlagsFromString } from 'node:v8';

/**
 * The forwarder is the one part that always runs, and it mostly waits. So V8 is told to keep its heap
 * small and its optimising compilers unloaded. Call this before loading the rest.
 */
export function preferSmallFootprint(): void {
  for (const flag of ['--semi-space-growth-factor=1', '--optimize-for-size', '--no-opt', '--no-maglev']) {
    setFlagsFromString(flag);
  }
}
