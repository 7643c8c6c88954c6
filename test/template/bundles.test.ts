import { execFileSync, spawnSync } from 'node:child_process';
import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import tls from 'node:tls';
import { compare } from 'bcryptjs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Budget, compile } from '../../shared/template/template.ts';
import { dotFrom, NOW_MS, render } from '../support/templates.ts';

const hasOpenssl = spawnSync('openssl', ['version']).status === 0;
const folder = mkdtempSync(join(tmpdir(), 'keyferry-pki-'));
afterAll(() => rmSync(folder, { recursive: true }));

function openssl(words: string, input?: Buffer | string): Buffer {
  return execFileSync('openssl', words.split(' '), { cwd: folder, input, stdio: 'pipe' });
}

describe.skipIf(!hasOpenssl)('with files that OpenSSL made', () => {
  const pem = { root: '', middle: '', rsa: '', ec: '' };
  const keys = { ...pem };
  beforeAll(() => {
    for (const [name, issuer] of [['root'], ['middle', 'root'], ['rsa', 'middle'], ['ec', 'middle']] as [
      keyof typeof pem,
      string?,
    ][]) {
      keys[name] = openssl(
        `genpkey -algorithm ${name === 'rsa' ? 'RSA' : 'EC -pkeyopt ec_paramgen_curve:P-256'}`,
      ).toString();
      writeFileSync(join(folder, `${name}.key`), keys[name]);
      pem[name] = openssl(
        `req -x509 -key ${name}.key -subj /CN=${name}${issuer ? ` -CA ${issuer}.crt -CAkey ${issuer}.key` : ''}`,
      ).toString();
      writeFileSync(join(folder, `${name}.crt`), pem[name]);
    }
    writeFileSync(join(folder, 'cas.crt'), pem.root + pem.middle);
  });
  const archive = (leaf: string, password: string, flags = '') =>
    openssl(
      `pkcs12 -export -in ${leaf}.crt -inkey ${leaf}.key -certfile cas.crt -passout pass:${password} ${flags}`.trim(),
    );

  test.for([
    ['rsa', '', ''],
    ['ec', 'pässwörd', ''],
    ['rsa', 'pässwörd', '-legacy'],
    ['ec', '', '-legacy'],
    ['ec', 'pw', '-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha512'],
    ['ec', 'pw', '-keypbe AES-128-CBC -certpbe NONE -iter 100000'],
    ['ec', '', '-keypbe NONE -certpbe NONE -nomac'],
  ] as const)('opens a PKCS#12 archive: %s, password %j %s', async ([leaf, password, flags]) => {
    const source = password
      ? '{{ pkcs12certPass .pw .p12 }}{{ pkcs12keyPass .pw .p12 }}'
      : '{{ pkcs12cert .p12 }}{{ pkcs12key .p12 }}';
    expect(await render(source, { p12: archive(leaf, password, flags), pw: password })).toBe(
      pem[leaf] + pem.middle + pem.root + keys[leaf],
    );
  });

  test('says what is wrong with an archive, and stops at one that asks for endless hashing', async () => {
    const p12 = archive('ec', 'pw');
    await expect(render('{{ pkcs12key .p12 }}', { p12 })).rejects.toThrow('password of the PKCS#12 archive is wrong');
    await expect(render('{{ pkcs12key (b64enc .p12) }}', { p12 })).rejects.toThrow(
      'if they are base64, decode them first',
    );
    const slow = archive('ec', '', '-iter 2200000 -certpbe NONE -nomac');
    await expect(render('{{ pkcs12key .slow }}', { slow })).rejects.toHaveProperty('reason', 'TemplateOverLimit');
  });

  test.for([
    ['pemToPkcs12 .chain .key', '', 1],
    ['pemToPkcs12Pass .chain .key "pässwörd"', 'pässwörd', 1],
    ['fullPemToPkcs12 .chain .key', '', 2],
    ['fullPemToPkcs12Pass .chain .key "pw"', 'pw', 2],
  ] as const)('OpenSSL opens the archive of %s', async ([call, password, count]) => {
    for (const [leaf, type] of [
      ['rsa', 'pkcs1'],
      ['ec', 'sec1'],
      ['ec', 'pkcs8'],
    ] as const) {
      const key = createPrivateKey(keys[leaf]).export({ type, format: 'pem' }).toString();
      const base64 = await render(`{{ ${call} }}`, { chain: (pem[leaf] + pem.middle).replaceAll('\n', '\r\n'), key });
      const opened = openssl(`pkcs12 -noenc -passin pass:${password}`, Buffer.from(base64, 'base64')).toString();
      expect(opened.match(/-----BEGIN[^]*?END.*\n/g)).toEqual([...[pem[leaf], pem.middle].slice(0, count), keys[leaf]]);
    }
  });

  test('refuses to pack a key with another certificate', async () => {
    await expect(render('{{ pemToPkcs12 .c .k }}', { c: pem.rsa, k: keys.ec })).rejects.toThrow(
      'not that of the first certificate',
    );
  });

  test('filterCertChain sorts a chain, and refuses two leaves', async () => {
    const source = '{{ range list "leaf" "intermediate" "root" "CERTIFICATE" }}{{ filterCertChain . $.all }}|{{ end }}';
    expect(await render(source, { all: pem.root + pem.ec + pem.middle })).toBe(`${pem.ec}|${pem.middle}|${pem.root}||`);
    expect(await render(source, { all: pem.middle + pem.ec })).toBe(`${pem.ec}|${pem.middle}|||`);
    await expect(render(source, { all: pem.rsa + pem.ec + pem.middle })).rejects.toThrow('do not form one chain');
  });

  test('filterPEM picks blocks by type, from a file as an editor saved it', async () => {
    const all = `\ufeffBag Attributes\n${pem.ec}\n\n${keys.ec}${pem.root}`.replaceAll('\n', ' \r\n');
    expect(
      await render('{{ filterPEM "certificate" .all }}|{{ filterPEM "PRIVATE KEY" .all }}|{{ filterPEM "X" .all }}', {
        all,
      }),
    ).toBe(`${pem.ec}${pem.root}|${keys.ec}|`);
    await expect(render('{{ filterPEM "CERTIFICATE" "junk" }}')).rejects.toThrow('the text is not PEM');
  });

  test('OpenSSL finds a generated DSA key valid', async () => {
    expect(openssl('pkey -check -noout', await render('{{ genPrivateKey "dsa" }}')).toString()).toContain(
      'Key is valid',
    );
  });
});

test.for([
  ['rsa', { modulusLength: 2048 }],
  ['ec', { namedCurve: 'P-384' }],
  ['ed25519', {}],
] as const)('converts a JWK: %s', async ([type, options]) => {
  const { privateKey, publicKey } = generateKeyPairSync(type as 'ec', options as { namedCurve: string });
  const values = {
    public: JSON.stringify(publicKey.export({ format: 'jwk' })),
    private: JSON.stringify(privateKey.export({ format: 'jwk' })),
  };
  expect(await render('{{ jwkPublicKeyPem .public }}{{ jwkPrivateKeyPem .private }}', values)).toBe(
    publicKey.export({ type: 'spki', format: 'pem' }).toString() +
      privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  );
  await expect(render('{{ jwkPrivateKeyPem .public }}', values)).rejects.toThrow('not a JWK of such a key');
});

test.for([
  'genCA "a, \\"CA\\"" 2',
  'genCAWithKey "#ca" 2 (genPrivateKey "ecdsa")',
  'genCAWithKey "é" 2 (genPrivateKey "ed25519")',
])('a certificate signed by %s completes a handshake', async (ca) => {
  const source = `{{ $ca := ${ca} }}{{ $leaf := genSignedCert "app" (list "127.0.0.1" "::1") (list "app.example") 1 $ca }}
      {{- dict "ca" $ca.Cert "p12" (pemToPkcs12 $leaf.Cert $leaf.Key) | toJson }}`;
  const made = JSON.parse(
    (await compile('key', source).render(dotFrom({}), new Budget(Date.now(), async () => {}))).toString(),
  );
  const server = tls.createServer({ pfx: Buffer.from(made.p12, 'base64') }, (socket) => socket.end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = tls.connect({
    host: '127.0.0.1',
    port: (server.address() as AddressInfo).port,
    ca: made.ca,
    servername: 'app.example',
  });
  await once(client, 'secureConnect');
  expect(client.getPeerCertificate().subjectaltname).toBe(
    'DNS:app.example, IP Address:127.0.0.1, IP Address:0:0:0:0:0:0:0:1',
  );
  client.destroy();
  server.close();
});

test('a self-signed certificate has the name and lifetime asked for, and is no CA', async () => {
  const { subject, ca, validFromDate, validToDate } = new X509Certificate(
    await render('{{ (genSelfSignedCert "app" nil nil 30).Cert }}'),
  );
  expect([subject, ca, +validFromDate, +validToDate]).toEqual(['CN=app', false, NOW_MS, NOW_MS + 30 * 86_400_000]);
});

test('htpasswd hashes the password, and the base64 helpers keep bytes', async () => {
  const [, hash] = (await render('{{ htpasswd "ann" "pässword" }}')).split(':');
  expect([await compare('pässword', hash!), await compare('other', hash!)]).toEqual([true, false]);
  expect(await render('{{ decodeBase64ToBytes "/wA=" | encodeBase64 }}')).toBe('/wA=');
});
