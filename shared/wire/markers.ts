/** Annotations that users set. */
export const PAUSED = 'keyferry.dev/paused';
export const ADOPT = 'keyferry.dev/adopt';
export const REFRESH = 'keyferry.dev/refresh';

/** Annotations that we set: the first two on targets, the last on a failing object, which gets it as a label too. */
export const OWNER = 'keyferry.dev/owner';
export const STAMP = 'keyferry.dev/stamp';
export const FAILING = 'keyferry.dev/failing';

/** The label by which a tick lists our targets. */
export const MANAGED = 'keyferry.dev/managed';

export function isMarked(metadata: { annotations?: Record<string, string> } | undefined, marker: string): boolean {
  return metadata?.annotations?.[marker] === 'true';
}
