import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { parseBase64 } from '../../base/base64.ts';
import { bufferOf, bytesOf, type Bytes } from '../bytes.ts';
import { fault, orFault } from '../fault.ts';
import { readJson, writeJson } from '../format/json.ts';
import { fn, onText, withMustTwins, type Functions, type TemplateFunction } from '../signature.ts';

// A parser's work for each byte, against that of a copy.
const PARSING_COST = 8;

const toBase64 = onText((text) => bufferOf(text).toString('base64'));
const fromBase64 = onText((text) => bytesOf(decodeBase64(text)));

export const ENCODINGS: Functions = {
  b64enc: toBase64,
  b64dec: fromBase64,
  encodeBase64: toBase64,
  decodeBase64ToBytes: fromBase64,
  b32enc: onText(async (text, budget) => {
    await budget.afford(text.length * PARSING_COST);
    return (await import('@scure/base')).base32.encode(bufferOf(text));
  }),
  b32dec: onText(async (text, budget) => {
    await budget.afford(text.length * PARSING_COST);
    const { base32 } = await import('@scure/base');
    return bytesOf(orFault('the text is not padded base32', () => base32.decode(text.replace(/[\r\n]/g, ''))));
  }),

  sha1sum: hexDigest('sha1'),
  sha256sum: hexDigest('sha256'),
  sha512sum: hexDigest('sha512'),
  // A zlib stream ends with the Adler-32 of its content.
  adler32sum: onText((text) => String(deflateSync(bufferOf(text), { level: 0 }).subarray(-4).readUInt32BE())),

  fromJson: onText((text, budget) => readJson(text, budget) ?? null),
  mustFromJson: onText((text, budget) => {
    const value = readJson(text, budget);
    return value === undefined ? fault('the text is not JSON') : value;
  }),
  ...withMustTwins({
    toJson: fn(['data'], (value) => writeJson(value)),
    toPrettyJson: fn(['data'], (value) => writeJson(value, { indent: '  ' })),
    toRawJson: fn(['data'], (value) => writeJson(value, { escapeHtml: false })),
  }),
  fromYaml: onText(async (text, budget) => {
    await budget.afford(text.length * PARSING_COST);
    return (await import('../format/yaml-reader.ts')).readYaml(text, budget);
  }),
  toYaml: fn(['data'], async (value) => (await import('../format/yaml-writer.ts')).writeYaml(value)),
};

export function decodeBase64(text: Bytes): Buffer {
  return parseBase64(text) ?? fault('the text is not standard, padded base64');
}

function hexDigest(algorithm: string): TemplateFunction {
  return onText((text) => createHash(algorithm).update(text, 'latin1').digest('hex'));
}
