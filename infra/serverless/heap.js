/**
 * NODE_OPTIONS for a function with this much memory. Left to itself, V8 may size its heap for the
 * whole machine, and let garbage pile up beyond the function's limit.
 * @param {number} memoryMb
 * @returns {string}
 */
export function heapOptions(memoryMb) {
  return `--max-semi-space-size=12 --max-old-space-size=${(memoryMb * 5) / 8}`;
}
