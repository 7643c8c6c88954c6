export function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)] ?? Number.NaN;
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** One line of the report. With several samples it gives their median and range. */
export function printRatio(title: string, ratios: number[], target: number | undefined, detail: string): void {
  const middle = median(ratios);
  const range = ratios.length > 1 ? ` (${Math.min(...ratios).toFixed(2)}-${Math.max(...ratios).toFixed(2)})` : '';
  const verdict = target === undefined ? '' : `target ${target}x ${middle <= target ? 'met' : 'MISSED'}`;
  console.log(`  ${title.padEnd(46)}${`${middle.toFixed(2)}x${range}`.padEnd(20)}${verdict.padEnd(21)}${detail}`);
}

export function printCount(title: string, count: number, target: number, detail = ''): void {
  const verdict = `target ${target} ${count <= target ? 'met' : 'MISSED'}`;
  console.log(`  ${title.padEnd(46)}${String(count).padEnd(20)}${verdict.padEnd(21)}${detail}`);
}
