import { readFile } from 'node:fs/promises';
import { errorCode, Failure } from '../../shared/base/failure.ts';
import { quote } from '../../shared/base/text.ts';
import type { TokenFlags } from './flags.ts';

/** There is no flag for the token itself, since any user of a machine can read its command lines. */
export async function sharedToken({ tokenFile }: TokenFlags): Promise<string> {
  const text =
    tokenFile === undefined
      ? (process.env.KEYFERRY_TOKEN ?? '')
      : await readFile(tokenFile, 'utf8').catch((error: unknown) => {
          throw new Failure('NoToken', `Cannot read ${quote(tokenFile)} (${errorCode(error)}).`);
        });
  const token = text.trim();
  if (/^[!-~]{16,}$/.test(token)) return token;
  throw new Failure(
    'NoToken',
    'Give serve and forward one token of 16 or more ASCII characters without spaces, in KEYFERRY_TOKEN or --token-file.',
  );
}
