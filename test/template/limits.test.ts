import { expect, test } from 'vitest';
import { Budget, compile } from '../../shared/template/template.ts';
import { RUNAWAYS } from '../support/runaways.ts';
import { dotFrom, outcomeOf, render } from '../support/templates.ts';

test.for(RUNAWAYS)('%s hits a limit', async ([, source, limit]) => {
  expect(await outcomeOf(source)).toMatchObject({
    reason: 'TemplateOverLimit',
    message: expect.stringContaining(limit),
  });
});

test('a pattern that would backtrack for years just does not match', async () => {
  expect(await render('{{ regexMatch "^(a+)+$" (print (repeat 50000 "a") "!") }}')).toBe('false');
});

test('real work on the largest values fits', async () => {
  const values = Object.fromEntries(
    Array.from({ length: 5000 }, (_, index) => [`KEY_${index}`, `value ${index}`.repeat(10)]),
  );
  expect(await render('{{ range $k, $v := . }}{{ $k | lower }}={{ $v | trim | quote }}\n{{ end }}', values)).toContain(
    'key_4999="value',
  );
  const json = JSON.stringify(values);
  expect(await render('{{ .json | b64enc | b64dec | fromJson | toYaml | fromYaml | toJson | len }}', { json })).toBe(
    `${json.length}`,
  );
});

test('long work gives way often, and short work never', async () => {
  const turnsOf = async (source: string) => {
    let turns = 0;
    await compile('key', source).render(
      dotFrom({}),
      new Budget(0, async () => {
        turns++;
      }),
    );
    return turns;
  };
  expect(await turnsOf('{{ range 128 }}{{ . | quote }}{{ end }}')).toBe(0);
  expect(await turnsOf('{{ range 100000 }}{{ end }}')).toBeGreaterThan(10);
  expect(await turnsOf('{{ genCA "ca" 1 | empty }}')).toBeGreaterThan(0);
});
