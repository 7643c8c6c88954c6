import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decode, encode } from '../../shared/template/bytes.ts';
import { FUNCTIONS } from '../../shared/template/library/all.ts';
import { compile } from '../../shared/template/template.ts';
import { RandomTemplates } from '../support/random-templates.ts';
import { dotFrom, outcomeOf, render, renderBytes } from '../support/templates.ts';

// What agrees with Go is tested against Helm, in test/deploy/templates.test.ts. This is what does not.

describe('a missing key', () => {
  test.for([
    '{{ .nope }}',
    '{{ .nope.Value }}',
    '{{ .nope | quote }}',
    '{{ .nope | b64enc }}',
    '{{ printf "%s" .nope }}',
    '{{ $x := .nope }}{{ $x }}',
    '{{ dict "a" (list .nope) | toJson }}',
    '{{ int .nope }}',
    '{{ and "x" .nope }}',
    '{{ (fromJson "{}").nope }}',
    '{{ (fromJson "not JSON").nope }}',
  ])('is named in the error of %s', async (source) => {
    await expect(render(source)).rejects.toThrow('there is no key "nope"');
  });

  test.for([
    ['{{ .nope.Value | default "d" }}', 'd'],
    ['{{ with .nope }}a{{ else }}b{{ end }}', 'b'],
    ['{{ coalesce .nope .a }}', '1'],
    ['[{{ index . "nope" }}]', '[]'],
    ['{{ list .nope .a | compact }}', '[1]'],
    ['{{ hasKey . "nope" }} {{ keys . }}', 'false [a]'],
  ])('is handled by %s', async ([source, output]) => {
    expect(await render(source!, { a: '1' })).toBe(output);
  });

  test.for(['{{ index (dict) "a" }}', '{{ first list }}', '{{ (fromJson "{\\"a\\":null}").a | html }}'])(
    'never prints as <no value>: %s',
    async (source) => {
      await expect(render(source)).rejects.toThrow('there is no value to print');
    },
  );
});

test('numbers from JSON and YAML keep their digits', async () => {
  const values = {
    json: '{"id":12345678,"big":9007199254740993,"price":1.50}',
    yaml: 'price: 1.50\nbig: 9007199254740993',
  };
  const source =
    '{{ $j := fromJson .json }}{{ $j.id }} {{ $j.big | quote }} {{ add $j.big 1 }} {{ toJson $j }} {{ fromYaml .yaml | toYaml }}';
  expect(await render(source, values)).toBe(
    '12345678 "9007199254740993" 9007199254740994 {"big":9007199254740993,"id":12345678,"price":1.50} big: 9007199254740993\nprice: 1.50',
  );
});

test.for([
  ['{{ b64dec "a b" }}', 'b64dec: the text is not standard, padded base64'],
  ['{{ b32dec "1" }}', 'not padded base32'],
  ['{{ bcrypt (repeat 73 "x") }}', 'at most 72 bytes'],
  ['{{ htpasswd "a:b" "x" }}', 'cannot have ":"'],
  ['{{ genPrivateKey "rot13" }}', 'must be rsa, dsa, ecdsa or ed25519'],
  ['{{ derivePassword 1 "huge" "a" "b" "c" }}', 'must be one of maximum'],
  ['{{ toJson "\\xff" }}', 'not UTF-8'],
  ['{{ env "HOME" }}', 'there is no function "env"'],
  ['{{ expandenv "$HOME" }}', 'there is no function "expandenv"'],
  ['{{ getHostByName "localhost" }}', 'there is no function "getHostByName"'],
])('%s fails, where Go would print an error text, damage the value or do I/O', async ([source, message]) => {
  await expect(render(source!)).rejects.toThrow(message);
});

describe('an error', () => {
  test.for([
    ['a\r\nb é {{ .x | nope }}', 'line 2, column 13: there is no function "nope"'],
    ['\n\n  {{ if 1 }}', 'line 3, column 3: this action has no {{end}}'],
    [
      '{{ .tls-key }}',
      'line 1, column 4: a name takes only letters, digits and "_"; for other keys write (index . "a-b")',
    ],
    ['{{ upper (div 1 0) }}', 'line 1, column 11: div: it divides by zero'],
    ['{{ upper 1 }}', 'line 1, column 4: upper: it takes string, not int'],
    ['{{ fail "port is\\nunset" }}', String.raw`line 1, column 4: fail: "port is\nunset"`],
  ])('gives the key and the position in %j', async ([source, message]) => {
    await expect(render(source!)).rejects.toThrow(`The template of key "key" fails at ${message}.`);
  });

  test('holds no value, whatever function it is given to', async () => {
    const values = {
      v: '{planted: [%zz(planted',
      pem: '-----BEGIN CERTIFICATE-----\nplanted0\n-----END CERTIFICATE-----',
    };
    const messages: string[] = [];
    for (const [name, { parameters }] of FUNCTIONS) {
      for (const key of Object.keys(values)) {
        const outcome = await outcomeOf(
          `{{ ${name} ${parameters.map((type) => (type === 'count' ? 1 : `.${key}`)).join(' ')} | int }}`,
          values,
        );
        if (!Buffer.isBuffer(outcome)) messages.push(outcome.message);
      }
    }
    expect(messages.length).toBeGreaterThan(150);
    expect(messages.filter((message) => message.includes('planted'))).toEqual([]);
  });

  test('is all that comes of a damaged template', async () => {
    const sources = await new RandomTemplates(7).templates(3);
    const outcomes = await Promise.all(
      sources.flatMap((source) => [source.slice(0, -3), source.slice(3)]).map((source) => outcomeOf(source)),
    );
    expect(outcomes.filter((outcome) => !Buffer.isBuffer(outcome)).length).toBeGreaterThan(100);
  });
});

test('any bytes pass through text functions intact', async () => {
  const source = '{{ .v | b64enc | b64dec | printf "%s" | trimAll "" }}';
  await fc.assert(
    fc.asyncProperty(fc.uint8Array(), async (bytes) => {
      const value = Buffer.from(bytes);
      expect(encode(decode(value.toString('latin1')))).toBe(value.toString('latin1'));
      for (const each of [
        source,
        '{{ regexReplaceAll "(?s)(.)" .v "$1" }}',
        '{{ (dict "a" (list .v) | toYaml | printf "%s\\n" | fromYaml).a | first }}',
      ]) {
        expect(await renderBytes(each, dotFrom({ v: value }))).toEqual(value);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('toYaml nests as yaml.v3 does, and keeps a leading newline, which that drops', async () => {
  expect(await render('{{ toYaml (dict "a" (list (dict "b" 1 "c" (list "x\\ny\\n")) (list 1)) "d" "\\nz") }}')).toBe(
    'a:\n    - b: 1\n      c:\n        - |\n          x\n          y\n    - - 1\nd: |4-\n\n    z',
  );
});

test('a template cannot change what the next one sees', async () => {
  const dot = dotFrom({ a: '1' });
  await renderBytes('{{ $_ := set . "a" "2" }}', dot);
  expect((await renderBytes('{{ .a }}', dot)).toString()).toBe('1');
});

test.for<[string, string[] | undefined, boolean]>([
  ['{{ randAlpha 8 }}', [], true],
  ['{{ htpasswd .USER.Value (index . "a-b").Value }}', ['USER', 'a-b'], true],
  ['{{ with .A }}{{ .Value }}{{ $.B }}{{ else }}{{ .C }}{{ end }}', ['A', 'B', 'C'], false],
  ['{{ range . }}{{ end }}', undefined, false],
  ['{{ $all := $ }}', undefined, false],
  ['{{ index . (print "A") }}', undefined, false],
  ['{{ define "t" }}{{ .Value }}{{ now }}{{ end }}{{ template "t" .A }}', ['A'], true],
])('%s is known to read %j; volatile: %s', ([source, keys, isVolatile]) => {
  expect(compile('key', source)).toMatchObject({ keys, isVolatile });
});
