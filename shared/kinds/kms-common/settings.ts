import * as z from 'zod';
import type { SettingsSection } from '../../engine/kind.ts';
import { hostPattern } from '../../engine/settings/schema.ts';
import { DIALECTS } from '../../sources/kms/dialect.ts';

const schema = z
  .strictObject({
    /** For a server whose health routes are hidden. Not an object's choice: a wrong one can read the server's own environment. */
    dialects: z
      .record(hostPattern, z.enum(DIALECTS))
      .default({})
      .transform((byHost) => Object.entries(byHost).map(([host, dialect]) => ({ host: new URL(host), dialect }))),
    checkProjectSlug: z.boolean().default(true),
    mnemonics: z.boolean().default(true),
  })
  .prefault({});

export const KMS_SETTINGS: SettingsSection<z.output<typeof schema>> = { key: 'kms', schema };
