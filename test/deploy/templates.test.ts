import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { FUNCTIONS } from '../../shared/template/library/all.ts';
import { runToEnd } from '../support/processes.ts';
import { RandomTemplates } from '../support/random-templates.ts';
import { DATA, outcomeOf, render } from '../support/templates.ts';

const CHART = {
  'Chart.yaml': '{apiVersion: v2, name: oracle, version: 0.1.0}',
  'templates/out.yaml': `kind: Outputs
outputs: "{{ range .Files.Get "cases.json" | fromJsonArray }}{{ tpl . (deepCopy $.Values) | b64enc }},{{ end }}"`,
  'values.yaml': JSON.stringify(DATA),
};

/** Helm's output for each template, or its error if any of them fails. */
async function byHelm(sources: string[]): Promise<Buffer[] | string> {
  const folder = await mkdtemp(join(tmpdir(), 'keyferry-oracle-'));
  await mkdir(join(folder, 'templates'));
  for (const [name, text] of Object.entries({ ...CHART, 'cases.json': JSON.stringify(sources) }))
    await writeFile(join(folder, name), text);
  const { code, stdout, stderr } = await runToEnd('helm', ['template', folder], { KUBECONFIG: '/dev/null', TZ: 'UTC' });
  await rm(folder, { recursive: true });
  return code === 0
    ? /outputs: "(.*),"/
        .exec(stdout)![1]!
        .split(',')
        .map((text) => Buffer.from(text, 'base64'))
    : stderr;
}

/** The failures that docs/templates.md lists, where Go carries on. */
const STRICTER =
  /no value to print|there is no key|padded base(64|32)|not UTF-8|fit 64 bits|size must be|bound is out of range/;

/** Each template on which the two disagree. Every failure costs a run of Helm, so only some are checked. */
async function disagreements(sources: string[], mostFailures = Infinity) {
  const all = await pMap(sources, async (source) => ({ source, ours: await outcomeOf(source) }), { concurrency: 4 });
  const rendered = all.flatMap(({ source, ours }) => (Buffer.isBuffer(ours) ? [{ source, ours }] : []));
  const outputs = rendered.length > 0 ? await byHelm(rendered.map(({ source }) => source)) : [];
  if (typeof outputs === 'string') return [{ helmFails: outputs }];
  const different = rendered.flatMap(({ source, ours }, index) =>
    ours.equals(outputs[index]!) ? [] : [{ source, ours: ours.toString(), helm: outputs[index]!.toString() }],
  );
  const failed = all.flatMap(({ source, ours }) =>
    Buffer.isBuffer(ours) || STRICTER.test(ours.message) ? [] : [{ source, ours: ours.message }],
  );
  const sample = failed.filter((_, index) => index % Math.ceil(failed.length / mostFailures || 1) === 0);
  const onlyOurs = await pMap(
    sample,
    async (failure) => (typeof (await byHelm([failure.source])) === 'string' ? [] : [failure]),
    { concurrency: 2 },
  );
  return [...different, ...onlyOurs.flat()];
}

/** What the generator does not reach. Random results are reduced to what is the same each time. */
const BY_HAND = String.raw`
{{ randAlpha 40 | regexMatch "^[A-Za-z]{40}$" }} {{ randAlphaNum 40 | regexMatch "^[A-Za-z0-9]{40}$" }} {{ randAlpha 0 }}
{{ randNumeric 40 | regexMatch "^\\d{40}$" }} {{ randAscii 400 | regexMatch "^[ -~]{400}$" }} {{ randBytes 7 | b64dec | len }}
{{ randInt -3 -2 }} {{ randInt 0 5 | typeOf }} {{ shuffle "héllo" | splitList "" | sortAlpha }}
{{ uuidv4 | regexMatch "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$" }}
{{ now | typeOf }} {{ now | dateModify "-90m" | ago }} {{ now | dateModify "-49h" | durationRound }} {{ eq (date "2006" "x") (toString now.Year) }}
{{ bcrypt "x" | trunc 7 }} {{ htpasswd "ann" "x" | trunc 11 }} {{ bcrypt "é" | len }}
{{ encryptAES "k" .password | decryptAES "k" }} {{ encryptAES "k" "" }} {{ encryptAES (repeat 40 "k") "0123456789abcdef" | len }}
{{ range list "maximum" "long" "medium" "short" "basic" "pin" }}{{ derivePassword 1 . $.password "ann" "example.com" }} {{ end }}
{{ range until 12 }}{{ derivePassword 2 "long" "pw" "é" (toString .) }} {{ end }}
{{ range list "rsa" "ecdsa" "ed25519" "dsa" }}{{ genPrivateKey . | splitList "\n" | first }}{{ end }}
{{ $ca := genCA "ca" 1 }}{{ typeOf $ca }} {{ trunc 27 $ca.Cert }} {{ trunc 31 (genSignedCert "a" nil (list "a.example") 1 $ca).Key }}
{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 1 $key }}{{ eq $key $ca.Key }} {{ eq $key (genSignedCertWithKey "a" (list "::1") nil 1 $ca $key).Key }}
{{ $own := genSelfSignedCert "a" nil nil 1 }}{{ eq $own (buildCustomCert (b64enc $own.Cert) (b64enc $own.Key)) }} {{ toJson $own | fromJson | keys | sortAlpha }}
{{ (genSelfSignedCertWithKey "a" nil nil 1 (genPrivateKey "ed25519")).Key | trunc 27 }}
{{ keys (dict "b" 1 "a" 2) (dict "a" 3) | sortAlpha }} {{ values (dict "b" 1 "a" 2) | sortAlpha }}
{{ fromYaml "a: [x, {b: true}]\nc: |\n  é\n" | toJson }} {{ toYaml (dict "a" "1" "b" "x: y" "c" nil "d" 2) }}
{{ $b := b64dec "/wDAgO+/vQ==" }}{{ $b }} {{ len $b }} {{ printf "%q %x % X %5s|" $b $b $b $b }} {{ index $b 0 }} {{ sha1sum $b }} {{ b32enc $b }} {{ urlquery $b }} {{ trunc 1 "é" }}
{{ 1i }} {{ printf "%T %.1f" 1.5-2i 1+2i }} {{ eq 1i 1i }} {{ 'é' }} {{ '\n' }} {{ '\xff' }} {{ 1e3 }} {{ repeat 2.0 "a" }} {{ -0x_f }} {{ +1 }}
{{ add 9223372036854775807 1 }} {{ mul 4294967296 4294967297 }} {{ div -7 2 }} {{ mod -7 2 }} {{ addf 0.1 0.2 }} {{ divf 1 3 }}
{{ define "loop" }}{{ if . }}{{ first . }}{{ template "loop" rest . }}{{ end }}{{ end }}{{ template "loop" (until 5) }}
{{ define "e" }} {{ end }}{{ define "e" }}x{{ end }}{{ template "e" }}
{{ $i := 0 }}{{ $e := 0 }}{{ range $i, $e = list "a" "b" }}{{ end }}{{ $i }}{{ $e }}{{ range $e = 3 }}{{ end }}{{ $e }}
{{ range until 2 }}{{ range list }}{{ else }}a{{ break }}b{{ end }}{{ range list }}{{ else }}c{{ continue }}d{{ end }}e{{ end }}
{{ .nope | default "d" }} {{ if .nope }}a{{ else }}b{{ end }} {{ index . "nope" | empty }} {{ or .nope "x" }} {{ eq .nope "x" }} {{ and false (fail "x") }}
{{ $é := 1 }}{{ $é }} {{ (dict "é" 2).é }} {{ "}}" }} {{ 3 -}} 4 {{-3}} {{ 1 | }}`
  .trim()
  .split('\n');

/** Both must refuse each of these. */
const REFUSED = String.raw`{{ call .user }}
{{ fail "no" }}
{{ env "HOME" }}
{{ if }}{{ end }}
{{ end }}
{{ range . }}{{ else if 1 }}{{ end }}
{{ break }}
{{ $x }}
{{ $x = 1 }}
{{ $a, $b := . }}
{{ .a-b }}
{{ 1 | 2 }}
{{ nil }}
{{ 9223372036854775808 }}
{{ 09 }}
{{ "\q" }}
{{ 'ab' }}
{{ "a""b" }}
{{/* a */ }}
{{ (1 }}
{{ template "none" }}
{{ define "a" }}x{{ end }}{{ define "a" }}y{{ end }}
{{ repeat (add 1 2) "x" }}
{{ .user.name }}
{{ range "text" }}{{ end }}
{{ eq 1 1.0 }}
{{ genSelfSignedCert "a" (list "nowhere") nil 1 }}
{{ buildCustomCert "" "" }}`.split('\n');

/** The KMS operator's own, which Helm lacks. test/template/bundles.test.ts checks them against OpenSSL. */
const NOT_IN_HELM = /^(pkcs12|jwk|filter|(full)?pemTo|..codeBase64)/i;

test('renders random templates as Go does, and they call every function', async () => {
  const sources = await new RandomTemplates(Number(process.env.TEMPLATE_SEED ?? 1)).templates(20);
  expect(await disagreements(sources, 120)).toEqual([]);

  const working = await Promise.all(
    sources.map(async (source) => (Buffer.isBuffer(await outcomeOf(source)) ? source : '')),
  );
  const called = new Set([...working, ...BY_HAND, ...REFUSED.slice(0, 2)].join(' ').match(/\w+/g));
  expect([...FUNCTIONS.keys()].filter((name) => !called.has(name) && !NOT_IN_HELM.test(name))).toEqual([]);
}, 180_000);

test('agrees with Go on the corners of the language, and on what is random', async () => {
  expect(await disagreements(BY_HAND)).toEqual([]);
}, 120_000);

test('refuses what Go refuses', async () => {
  for (const source of REFUSED) await expect(render(source)).rejects.toHaveProperty('reason', 'TemplateError');
  expect(await disagreements(REFUSED)).toEqual([]);
});

test('writes YAML scalars and keys as yaml.v3 does, which is behind toYamlPretty', async () => {
  const texts = [
    '',
    'a b',
    ' a',
    'no',
    '1_0',
    '1:30',
    '2001-01-02',
    '~',
    '- a',
    'a: b',
    'a #b',
    "it's",
    '"',
    'é',
    '🔑',
    'a\tb',
    'a \nb',
  ];
  const values = [...texts.map((text) => JSON.stringify(text)), '"\\xff"', '1e21', '-2.5', 'nil', '(list)', '(dict)'];
  const entries = `(dict ${values.map((value, index) => `"k${index}" ${value} ${index < texts.length ? value : `"_${index}"`} 1`).join(' ')})`;
  const [expected] = await byHelm([`{{ toYamlPretty ${entries} }}`]);
  expect(await render(`{{ toYaml ${entries} }}`)).toBe(expected!.toString());
});

test('each decrypts what the other encrypts', async () => {
  const sealed = await render('{{ encryptAES "key" .password }}');
  const [opened, theirs] = await byHelm([`{{ decryptAES "key" "${sealed}" }}`, '{{ encryptAES "key" .password }}']);
  expect([opened!.toString(), await render(`{{ decryptAES "key" "${theirs!.toString()}" }}`)]).toEqual([
    DATA.password,
    DATA.password,
  ]);
});
