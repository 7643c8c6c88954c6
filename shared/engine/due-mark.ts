import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { parseJson } from '../base/json.ts';
import type { KubeObject } from '../cluster/objects.ts';
import { DUE_MARK } from '../wire/markers.ts';

/** What announcements have told about an object, in its kind's own words. */
export type Notes = Record<string, string>;

const markSchema = z.object({ v: z.literal(1), notes: z.record(z.string(), z.string()) });

/** Undefined unless an announcement waits to be acted on. */
export function readDueMark({ metadata }: KubeObject): Notes | undefined {
  const text = metadata.annotations?.[DUE_MARK];
  return text === undefined ? undefined : (markSchema.safeParse(parseJson(text)).data?.notes ?? {});
}

/** Each is different, so that a pass which began before it cannot clear it. */
export function formatDueMark(notes: Notes): string {
  return JSON.stringify({ v: 1, id: randomBytes(4).toString('hex'), notes });
}
