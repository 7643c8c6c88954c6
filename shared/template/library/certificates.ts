import type { KeyObject } from 'node:crypto';
import { isIP } from 'node:net';
import { DAY_MS } from '../../base/time.ts';
import { certificatesIn } from '../../pki/chain.ts';
import { generateKey, parsePrivateKey, traditionalPem, type KeyKind } from '../../pki/keys.ts';
import { SLOW_CALL_COST, type Budget } from '../budget.ts';
import { bytesOf, decodeStrictly, type Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { fn, onText, toArgument, volatile, type Functions } from '../signature.ts';
import { typeOf, type List, type Struct, type Value } from '../values.ts';
import { decodeBase64 } from './encodings.ts';

const TYPE = 'sprig.certificate';
/** Each with what it counts as, in slow calls. */
const KEY_KINDS = new Map<string, [KeyKind, number]>([
  ['', ['rsa-4096', 8]],
  ['rsa', ['rsa-4096', 8]],
  ['dsa', ['dsa', 8]],
  ['ecdsa', ['p-256', 1 / 8]],
  ['ed25519', ['ed25519', 1 / 8]],
]);

interface Request {
  name: Bytes;
  days: number;
  isCa?: boolean;
  addresses?: Value;
  hosts?: Value;
  signer?: Struct;
  keyPem?: Bytes;
}

export const CERTIFICATES: Functions = {
  buildCustomCert: fn(['string', 'string'], async (certificate64, key64, budget) => {
    const [certificate, key] = [bytesOf(decodeBase64(certificate64)), bytesOf(decodeBase64(key64))];
    await budget.afford(SLOW_CALL_COST / 8);
    certificatesIn(certificate);
    parsePrivateKey(key);
    return pair(certificate, key);
  }),
  ...volatile({
    genPrivateKey: onText(async (type, budget) => {
      const [kind, weight] = KEY_KINDS.get(type) ?? fault('the type must be rsa, dsa, ecdsa or ed25519');
      return traditionalPem(await newKey(kind, weight, budget));
    }),
    genCA: fn(['string', 'count'], (name, days, budget) => issue({ name, days, isCa: true }, budget)),
    genCAWithKey: fn(['string', 'count', 'string'], (name, days, keyPem, budget) =>
      issue({ name, days, isCa: true, keyPem }, budget),
    ),
    genSelfSignedCert: fn(['string', 'any', 'any', 'count'], (name, addresses, hosts, days, budget) =>
      issue({ name, addresses, hosts, days }, budget),
    ),
    genSelfSignedCertWithKey: fn(
      ['string', 'any', 'any', 'count', 'string'],
      (name, addresses, hosts, days, keyPem, budget) => issue({ name, addresses, hosts, days, keyPem }, budget),
    ),
    genSignedCert: fn(['string', 'any', 'any', 'count', 'struct'], (name, addresses, hosts, days, signer, budget) =>
      issue({ name, addresses, hosts, days, signer }, budget),
    ),
    genSignedCertWithKey: fn(
      ['string', 'any', 'any', 'count', 'struct', 'string'],
      (name, addresses, hosts, days, signer, keyPem, budget) =>
        issue({ name, addresses, hosts, days, signer, keyPem }, budget),
    ),
  }),
};

async function newKey(kind: KeyKind, weight: number, budget: Budget): Promise<KeyObject> {
  await budget.afford(weight * SLOW_CALL_COST);
  return generateKey(kind);
}

async function issue(
  { name, days, isCa = false, addresses = null, hosts = null, signer, keyPem }: Request,
  budget: Budget,
): Promise<Struct> {
  const [ips, dnsNames] = [textsIn(addresses, budget), textsIn(hosts, budget)];
  if (ips.some((address) => !isIP(address) || address.includes('%'))) fault('an address is not an IP address');
  if (dnsNames.some((host) => /[^ -~]/.test(host))) fault('a host name is not ASCII');
  if (Math.abs(days) > 100_000) fault('a certificate lasts at most 100,000 days');
  if (signer && signer.type !== TYPE) fault(`it takes ${TYPE}, not ${typeOf(signer)}`);
  await budget.afford(SLOW_CALL_COST / 2 + (ips.length + dnsNames.length) * (SLOW_CALL_COST / 64));
  const key = keyPem === undefined ? await newKey('rsa-2048', 1.5, budget) : parsePrivateKey(keyPem);
  const { issueCertificate } = await import('../../pki/issuing.ts');
  const certificate = await issueCertificate({
    commonName: decodeStrictly(name),
    ips,
    dnsNames,
    validity: { fromMs: budget.nowMs, untilMs: budget.nowMs + days * DAY_MS },
    isCa,
    key,
    issuer: signer && {
      certificate: certificatesIn(signer.fields.Cert as Bytes)[0],
      key: parsePrivateKey(signer.fields.Key as Bytes),
    },
  });
  return pair(certificate, await traditionalPem(key));
}

function textsIn(value: Value, budget: Budget): Bytes[] {
  const items = value === null ? [] : (toArgument('list', value, budget) as List).items;
  return items.map((item) => toArgument('string', item, budget) as Bytes);
}

function pair(certificate: Bytes, key: Bytes): Struct {
  return { form: 'struct', type: TYPE, fields: { Cert: certificate, Key: key } };
}
