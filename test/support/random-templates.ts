import { isUtf8 } from 'node:buffer';
import type { Failure } from '../../shared/base/failure.ts';
import { FUNCTIONS } from '../../shared/template/library/all.ts';
import type { Parameter } from '../../shared/template/signature.ts';
import { outcomeOf } from './templates.ts';

const texts = (...all: string[]) => all.map((text) => JSON.stringify(text));
const words = (text: string) => text.split(' ');

const STRINGS = [
  ...words('.user .password .port .blank $.user'),
  ...texts(
    '',
    ' ',
    'a',
    'ab',
    ',',
    '-',
    '_',
    '/',
    '.',
    '12',
    '-7',
    '010',
    '0x1F',
    '1_000',
    '3.0',
    '2.50',
    '1e3',
    'true',
  ),
  ...texts(
    'hello world',
    '  two  spaces \t\n',
    'one\ntwo\n',
    'a,b,,c',
    'HTTPServer2Go',
    'http_server-name 20x',
    'Bld4Floor3rd',
  ),
  ...texts('ñandú Élan straße', 'ΟΔΥΣΣΕΥΣ', '日本語 text', '🔑 key', "it's <b>&=\\", '\u0000\u0007\u007f\u00a0\u2028'),
  ...texts('the quick brown fox jumps over the lazy dog', '/a/b/../c.tar.gz', './x//y/', '../..', '.hidden', 'a.b/c'),
  ...texts('9223372036854775807', '9223372036854775808', 'aGVsbG8=', 'NBSWY3DP', '%d', '$1', '__a__b', 'A_B.C(d)'),
  '`raw\\n`',
  String.raw`"\x41\101\u00e9\U0001F511"`,
];
const INTS = words("0 1 2 3 4 5 7 8 12 -1 -2 -5 0x10 0o7 0b11 010 1_0 'a'");
const FLOATS = words('0.0 0.5 1.5 2.5 -2.5 0.1 0.125 3.14159 1e3 1e6 1e21 1e-5 123456789.125 -0.0 0x1p-2 99.995 .25');
const TIMES = texts('2024-02-29T23:59:58.5+05:30', '1999-12-31T00:00:00Z', '2031-07-04T12:05:09.000000123-08:00').map(
  (time) => `(toDate "2006-01-02T15:04:05Z07:00" ${time})`,
);
const LAYOUTS = texts(
  '2006-01-02',
  '02/Jan/06 3:4:5 PM',
  'Monday, January _2 002 __2',
  '15:04:05.000 -0700 MST',
  '20060102150405',
  'Mon Jan 2 15:04:05 MST 2006',
  '05.999999 Z07:00:00 -07 Z0700',
  'Janet 1 pm _2006 ,00',
  '2006-01-02T15:04:05Z07:00',
);
const DATE_TEXTS = texts(
  '2024-02-29',
  '2023-02-29',
  '07/mar/69 12:0:7 AM',
  'Mon Jan 2 15:04:05 CET 2006',
  '20240101235960',
  '20240101235959',
  '2024-01-01T01:02:03.25Z',
  '2024-01-01T1:02:03+02:00',
  '10:11:12.130 -0330 UTC',
  'Friday, March  1 061  61',
);
const DURATIONS = texts('1h', '-1.5h', '2h45m30.5s', '300ms', '1µs', '0', '1d', '9000h', '.5m', '', '61s', '95');
const ZONES = texts(
  'UTC',
  'Local',
  'America/New_York',
  'Europe/Berlin',
  'Asia/Kolkata',
  'America/Sao_Paulo',
  'No/Where',
);
const PATTERNS = texts(
  '',
  'a',
  'a*',
  '\\s+',
  '(\\w+) (\\w+)',
  '^.',
  '.$',
  '(?i)H(?P<rest>[a-z]+)',
  '\\b',
  '[^\\x00-\\x7f]',
  'o|',
  '(?m)^',
  '\\pL{2,3}',
  '(',
  'x*?',
  '[[:upper:]]',
  '(?s).',
  '(a)|(b)',
  '(?=a)',
  '\\d+',
);
const REPLACEMENTS = texts('', 'x', '$1', '${1}x', '$1x', '$2-$1', '$$', '$rest', '$', '${', '[$0]', '$01');
const VERSIONS = texts(
  '1.2.3',
  'v1.2',
  '2',
  '1.2.3-beta.2+b5',
  '1.2.3-beta.11',
  '0.0.3',
  '0.2.9',
  '1.3.0',
  '0.0.0',
  '1.x',
  '1.2.0-0',
);
const RANGES = ['', '=', '!=', '>', '>=', '<', '<= ', '~', '~>', '^'].flatMap((operator) =>
  texts(
    ...['1.2.3', '1.2', '1', '1.x', '*', '0.2', '0.0.3', '0', '1.2.3-beta.3', '1.2-0']
      .map((bound) => operator + bound)
      .filter((range) => range !== '^*'),
  ),
);
const URLS = texts(
  'postgres://u:p%40ss@db.example:5432/app?sslmode=require#x%20y',
  'HTTP://Example.COM:80/a/../b c',
  'mailto:a@b.c',
  '//host/p',
  '/only/path?',
  'http://[::1]:80/',
  'http://h:port/',
  'a b://x',
  'http://u:p@ss@h',
  'http://h/%zz',
  '*',
  'redis://:pw@h',
  'file:///etc/é',
  'x/y:z',
  'x:y/z',
  'http://a b/',
  'http://u:p/w@h',
  '///x',
  '?q#f',
  'https://é.example',
);
const JSON_TEXTS = texts(
  '{"a":1,"b":[true,null,"x",2.5],"c":{"d":"<é>\\n"}}',
  '[]',
  '{}',
  '"s"',
  '12',
  'null',
  '{"a":{"d":0},"b":""}',
  '{bad',
  '[1,]',
  '{"__proto__":1,"a":1,"a":2}',
  '"\\ud83d\\udd11 \\ud83d"',
);

/** Arguments that make a function do something, by the start of its name and the argument's place. */
const FITTING: [RegExp, (string[] | undefined)[]][] = [
  [/^(must)?regexreplace/i, [PATTERNS, undefined, REPLACEMENTS]],
  [/^(must)?regex(?!quote)/i, [PATTERNS]],
  [/^mustFromJson/, [JSON_TEXTS]],
  [/^semver$/, [VERSIONS]],
  [/^semverCompare/, [[...RANGES, ...texts('>=1.2, <2 || 0.x', '1.2 - 1.3', '>1 <1.3.0-0', 'new')], VERSIONS]],
  [/^urlParse/, [URLS]],
  [/^urlJoin/, [URLS.map((url) => `(urlParse ${url})`)]],
  [/^date(_?in_?zone)?$/i, [LAYOUTS, [...TIMES, '1700000000', '(int64 86401)'], ZONES]],
  [/^htmlDate/, [[...TIMES, '1700000000'], ZONES]],
  [/^(must)?todate/i, [LAYOUTS, DATE_TEXTS]],
  [/date_?modify/i, [DURATIONS, TIMES]],
  [/^unixEpoch/, [TIMES]],
  [/^duration/, [[...DURATIONS, '(int64 4000000000000)', '(int64 -3725)', '95']]],
  [/^typeIs/, [texts('string', 'int', 'int64', 'float64', '[]interface {}', '[]string', 'semver.Version')]],
  [/^kindIs/, [texts('string', 'int', 'slice', 'map', 'invalid', 'struct')]],
  [/^dig/, [texts('a', 'c'), texts('d', 'a')]],
];

/** Their results are random, or slow, or Helm has its own. `test/deploy/templates.test.ts` has cases for each. */
export const NOT_GENERATED =
  /^(rand|gen|now|ago|uuidv4|shuffle|bcrypt|htpasswd|..cryptAES|derivePassword|buildCustomCert|keys|values|(to|from)Yaml|fromJson|(pkcs12|jwk|filter|(full)?pemTo|..codeBase64))/i;
const METHODS: Record<string, string[]> = {
  'time.Time': [
    ...words('Unix UnixMilli UnixNano Year Month Day Weekday YearDay Hour Minute Second Nanosecond UTC IsZero String'),
    'AddDate 1 -13 31',
    'Add 1500000000',
    'Truncate 3600000000000',
    'Round 60000000000',
    'Format "Jan 2 15:04"',
    ...words('Sub Before After Equal').map((name) => `${name} ${TIMES[1]}`),
  ],
  '*semver.Version': [
    ...words('Major Minor Patch Prerelease Metadata Original String IncMajor.String IncMinor.String IncPatch.String'),
    ...words('Compare LessThan GreaterThan Equal').map((name) => `${name} (semver "1.2.3-beta.3")`),
  ],
  'time.Duration': words('Hours Minutes Seconds Milliseconds String'),
};
const TYPES_FOR: Partial<Record<Parameter, string[]>> = {
  count: ['int'],
  list: ['[]interface {}', '[]interface {}', '[]string', '[]int'],
  dict: ['map[string]interface {}'],
  struct: ['time.Time'],
};

/** A seeded source of templates. Calls that work become arguments of later ones, so the expressions grow. */
export class RandomTemplates {
  #state: number;
  readonly #byType = new Map<string, string[]>([
    ['string', [...STRINGS]],
    ['int', [...INTS]],
    ['int64', words('9223372036854775807 -9223372036854775808 4294967296').map((number) => `(int64 ${number})`)],
    ['float64', [...FLOATS]],
    ['bool', words('true false')],
    ['<nil>', ['nil']],
    ['[]interface {}', ['(list)', '(list 1 "a" 2.5 nil "" "a" (list 1))', '(list "b" "a" "c")']],
    ['[]string', ['(splitList "," "b,a,,b")']],
    ['[]int', ['(until 4)']],
    [
      'map[string]interface {}',
      [
        '(dict)',
        '(dict "a" 1 "b" "" "c" (dict "d" "x"))',
        '(dict "a" (list 2) "b" "y" "c" (dict "d" 0 "e" nil) "f" nil)',
      ],
    ],
    ['time.Time', [...TIMES]],
  ]);

  constructor(seed: number) {
    this.#state = seed;
  }

  /** `rounds` calls of each function, then as many templates with control structures, and damaged ones. */
  async templates(rounds: number): Promise<string[]> {
    const made = new Set<string>();
    const names = [...FUNCTIONS.keys()].filter((name) => !NOT_GENERATED.test(name));
    for (let round = 0; round < rounds; round++) {
      const calls = [
        ...names.map((name) => this.#call(name)),
        ...this.#times(40, () => this.#printf()),
        ...this.#times(10, () => this.#method()),
      ];
      for (const call of calls)
        made.add(`{{ $v := ${call} }}{{ typeOf $v }} {{ if kindIs "invalid" $v | not }}{{ $v }}{{ end }}`);
      for (const call of calls) await this.#learn(`(${call})`);
      for (const source of this.#times(30, () => this.#statements(3, [], false))) made.add(source);
      for (const source of this.#times(5, () => this.#damaged(this.#statements(2, [], false)))) made.add(source);
    }
    // Go has no limits, and would run out of memory on these.
    const outcomes = await Promise.all([...made].map((source) => outcomeOf(source)));
    return [...made].filter((_, index) => (outcomes[index] as Failure).reason !== 'TemplateOverLimit');
  }

  async #learn(expression: string): Promise<void> {
    const outcome = await outcomeOf(`{{ $v := ${expression} }}{{ typeOf $v }}\n{{ $v }}`);
    if (!Buffer.isBuffer(outcome) || !isUtf8(outcome) || outcome.length > 150 || expression.length > 200) return;
    const [type = '', text = ''] = outcome.toString().split('\n');
    // A large int would be taken for a count.
    if (type === 'int' && text.length > 2) return;
    this.#byType.set(type, [...(this.#byType.get(type) ?? []), expression]);
  }

  #call(name: string): string {
    const { parameters, rest } = FUNCTIONS.get(name)!;
    const fitting = FITTING.find(([pattern]) => pattern.test(name))?.[1] ?? [];
    const all = [...parameters, ...(rest ? this.#times(this.#below(4), () => rest) : [])];
    const shared = this.#pick([...this.#byType.keys()]);
    const values = all.map((parameter, index) => {
      if (fitting[index]) return this.#pick(fitting[index]);
      if (/^(must)?slice$/i.test(name)) return this.#value(index === 0 ? 'list' : 'int');
      // Go's copy of a version is empty, and a random format would show private fields.
      if (/deepcopy/i.test(name))
        return this.#pick(
          [this.#value('dict'), this.#value('list')].filter((value) => !/semver/.test(value)).concat('1'),
        );
      if (name === 'printf' && index === 0) return '"%v, %s"';
      if (name === 'index')
        return index === 0 ? this.#value(this.#pick(['list', 'dict', 'string'])) : this.#pick(words('0 1 "a" "c" "d"'));
      if (name === 'dig' && index === all.length - 1) return this.#value('dict');
      return ['any', 'data'].includes(parameter) && this.#below(2) ? this.#ofType(shared) : this.#value(parameter);
    });
    const piped = values.at(-1) !== 'nil' && this.#below(4) === 0 ? values.pop() : undefined;
    return [...(piped ? [piped, '|'] : []), name, ...values].join(' ');
  }

  #printf(): string {
    const directive = () =>
      `%${this.#times(this.#below(3), () => this.#pick('+-# 0'.split(''))).join('')}${this.#pick(['', '', '', '3', '12', '*', '[2]'])}` +
      `${this.#pick(['', '', '', '.', '.0', '.2', '.11', '.*'])}${this.#pick('vvvssddqxXfFeEgGtTboOcU%z'.split(''))}`;
    const count = 1 + this.#below(2);
    // Go shows the private fields of a time or a version.
    const types = [...this.#byType.keys()].filter((type) => !/time|semver/.test(type));
    const values = this.#times(count + Number(this.#below(8) === 0), () =>
      this.#pick(this.#byType.get(this.#pick([...types, 'float64', 'int', 'string']))!),
    );
    return `printf "${this.#times(count, directive).join('|')}" ${values.filter((value) => !/toDate|semver/i.test(value)).join(' ')}`;
  }

  #method(): string {
    const type = this.#pick(Object.keys(METHODS).filter((known) => this.#byType.has(known)));
    return `${this.#ofType(type)}.${this.#pick(METHODS[type]!)}`;
  }

  #statements(depth: number, outer: string[], isInLoop: boolean): string {
    const variables = [...outer];
    const action = (inner: string) => `{{${this.#pick(['', ' ', '- ', '-\n'])}${inner}${this.#pick(['', ' ', ' -'])}}}`;
    const value = (parameter: Parameter = 'any') =>
      variables.length > 0 && this.#below(3) === 0
        ? this.#pick(variables)
        : this.#value(parameter).replaceAll(/(?<=^|[ (])\.(?=[a-z])/g, () => '$.');
    const body = (more: string[] = [], loops = isInLoop) => this.#statements(depth - 1, [...variables, ...more], loops);
    const otherwise = (keyword: string) =>
      this.#pick([
        () => '',
        () => action('else') + body(),
        () => (keyword ? action(`else ${keyword} ${value()}`) + body() : ''),
      ])() + action('end');
    const simple = [
      () => this.#pick(['text', ' \n', '\t x ', 'é}}', '{ ']),
      () => action(value('string')),
      () => action(`toJson ${value()}`),
      () => this.#pick(['{{/* note */}}', '{{- /* a\nb */ -}}']),
      () => action(`$v${variables.length} := ${value()}`) + (variables.push(`$v${variables.length}`) && ''),
      () => (variables.length > 0 ? action(`${this.#pick(variables)} = ${value()}`) : ''),
      () => (isInLoop ? action(`if ${value()}`) + action(this.#pick(['break', 'continue'])) + action('end') : ''),
    ];
    const nested = [
      () => action(`if ${value()}`) + body() + otherwise('if'),
      () => action(`with $w := ${value()}`) + action('.') + body(['$w']) + otherwise('with'),
      () =>
        action(`range ${value(this.#pick(['list', 'dict', 'int']))}`) +
        action('toJson .') +
        body([], true) +
        otherwise(''),
      () =>
        action(`range $k, $e := ${value(this.#pick(['list', 'dict']))}`) +
        action('$k') +
        body(['$k', '$e'], true) +
        otherwise(''),
      () => {
        const name = `"t${this.#below(1e9)}"`;
        return (
          action(`block ${name} $`) +
          this.#statements(depth - 1, [], false) +
          action('end') +
          action(`template ${name} $`)
        );
      },
    ];
    return this.#times(1 + this.#below(3), () => this.#pick(depth > 0 ? [...simple, ...nested] : simple)()).join('');
  }

  #damaged(source: string): string {
    const characters = Array.from(source);
    return characters
      .toSpliced(this.#below(characters.length), this.#below(2), this.#pick(['', ...'(){}|"\' ,=-'.split('')]))
      .join('');
  }

  #value(parameter: Parameter): string {
    const isFree = ['any', 'data'].includes(parameter);
    return this.#ofType(
      this.#pick(isFree ? [...this.#byType.keys(), 'string', 'int'] : (TYPES_FOR[parameter] ?? [parameter])),
    );
  }

  /** Half of the time one of the first few, which are the simple ones. */
  #ofType(type: string): string {
    const known = this.#byType.get(type)!;
    return this.#pick(this.#below(2) ? known : known.slice(0, type === 'string' ? STRINGS.length : INTS.length));
  }

  #times<T>(count: number, make: () => T): T[] {
    return Array.from({ length: count }, make);
  }

  #pick<T>(options: readonly T[]): T {
    return options[this.#below(options.length)]!;
  }

  #below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }
}
