import { createHash, createHmac } from 'node:crypto';
import type { Request } from './internet.ts';

export interface AwsKey {
  AccessKeyId: string;
  SecretAccessKey: string;
  SessionToken: string;
  arn: string;
}

const VALID_MS = 15 * 60_000;

const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');
const escape = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);

/** Who signed a request, in its headers or its query. Written from AWS's description, and sharing no code with the SDK. */
export function signerOf(request: Request, scope: string, keys: AwsKey[]): string | undefined {
  const { method, url, headers, body } = request;
  const field = (name: string): string =>
    url.searchParams.get(`X-Amz-${name}`) ??
    new RegExp(`${name}=([^, ]+)`).exec(headers.authorization ?? '')?.[1] ??
    headers[`x-amz-${name.toLowerCase()}`] ??
    '';
  const time = field('Date');
  const fullScope = `${time.slice(0, 8)}/${scope}/aws4_request`;
  const key = keys.find(({ AccessKeyId }) => field('Credential') === `${AccessKeyId}/${fullScope}`);
  const signedMs = Date.parse(time.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
  if (!key || key.SessionToken !== field('Security-Token') || !(Math.abs(Date.now() - signedMs) < VALID_MS))
    return undefined;

  const signedHeaders = field('SignedHeaders').split(';');
  const query = [...url.searchParams].filter(([name]) => name !== 'X-Amz-Signature');
  const canonical = [
    method,
    url.pathname.split('/').map(escape).join('/'),
    query
      .map((pair) => pair.map(escape).join('='))
      .toSorted()
      .join('&'),
    ...signedHeaders.map((name) => `${name}:${headers[name]}`),
    '',
    signedHeaders.join(';'),
    sha256(body),
  ];
  const toSign = ['AWS4-HMAC-SHA256', time, fullScope, sha256(canonical.join('\n'))].join('\n');
  const signature = [...fullScope.split('/'), toSign].reduce(
    (secret: Buffer, text) => createHmac('sha256', secret).update(text).digest(),
    Buffer.from(`AWS4${key.SecretAccessKey}`),
  );
  return signedHeaders.includes('host') && signature.toString('hex') === field('Signature') ? key.arn : undefined;
}
