import type { TemplateFunction } from '../signature.ts';
import { BUILTINS } from './builtins.ts';
import { BUNDLES } from './bundles.ts';
import { CERTIFICATES } from './certificates.ts';
import { COMPARING } from './comparing.ts';
import { DATES } from './dates.ts';
import { DICTS } from './dicts.ts';
import { ENCODINGS } from './encodings.ts';
import { LISTS } from './lists.ts';
import { LOGIC } from './logic.ts';
import { NUMBERS } from './numbers.ts';
import { PASSWORDS } from './passwords.ts';
import { PATHS } from './paths.ts';
import { PATTERNS } from './patterns.ts';
import { RANDOM } from './random.ts';
import { TEXT } from './text.ts';
import { URLS } from './urls.ts';
import { VERSIONS } from './versions.ts';
import { WORDS } from './words.ts';

/** Go's built-ins, Sprig 3.3 without `env`, `expandenv` and `getHostByName`, and the KMS operator's helpers. */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  [
    BUILTINS,
    BUNDLES,
    CERTIFICATES,
    COMPARING,
    DATES,
    DICTS,
    ENCODINGS,
    LISTS,
    LOGIC,
    NUMBERS,
    PASSWORDS,
    PATHS,
    PATTERNS,
    RANDOM,
    TEXT,
    URLS,
    VERSIONS,
    WORDS,
  ].flatMap((family) => Object.entries(family)),
);
