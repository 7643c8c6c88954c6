import * as z from 'zod';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../base/time.ts';
import type { SettingsSection } from '../../engine/kind.ts';

const name = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'expected lower-case letters, digits and "-"');
const textMap = z.record(z.string(), z.string()).default({});

const period = z
  .union([z.literal(0), z.string().regex(/^(0|\d{1,6}[hd])$/)], { error: 'expected hours or days, such as 720h, or 0' })
  .transform((text) => Number.parseInt(`${text}`) * (`${text}`.endsWith('d') ? DAY_MS : HOUR_MS));

// Without a zone, each host would read it in its own.
const moment = z
  .string()
  .regex(/\d:\d\d(\.\d+)? ?(Z|GMT|UTC|[+-]\d\d:?\d\d)$/, 'expected a time with its zone, such as 2030-01-31T12:00:00Z')
  .refine((text) => Date.parse(text) > 0, 'expected a time that exists')
  // Certificates count whole seconds.
  .transform((text) => Math.floor(Date.parse(text) / SECOND_MS) * SECOND_MS);

const schema = z
  .strictObject({
    keyNamespace: name.default('kube-system'),
    keyPrefix: name.default('sealed-secrets-key'),
    keySize: z.literal([2048, 3072, 4096]).default(4096),
    keyRenewPeriod: period.prefault('720h'),
    keyCutoffTime: moment.optional(),
    keyLabels: textMap,
    keyAnnotations: textMap,
  })
  .prefault({});

/** Both times are in milliseconds. */
export type KeySettings = z.output<typeof schema>;

export const SEALED_SETTINGS: SettingsSection<KeySettings> = { key: 'sealedSecrets', schema };
