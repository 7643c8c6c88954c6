const DOUBLING = '{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}';
const CYCLE = '{{ $d := dict }}{{ $_ := set $d "d" $d }}';
const forever = (action: string) =>
  `{{ $big := repeat 500000 "a " }}{{ range 9223372036854775807 }}{{ $_ := ${action} }}{{ end }}`;
const ALIASES = Array.from({ length: 30 }, (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`).join(
  '\\n',
);

/** Templates that would never end, or fill the memory, with a word of the limit that stops each. */
export const RUNAWAYS: [name: string, source: string, limit: string][] = [
  ['an empty loop', '{{ range 9223372036854775807 }}{{ end }}', 'more work'],
  ['nested loops', '{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}', 'more work'],
  ['endless recursion', '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', '200 deep'],
  [
    'recursion inside nesting',
    `{{ define "a" }}${'{{ if 1 }}'.repeat(190)}{{ template "a" }}${'{{ end }}'.repeat(191)}{{ template "a" }}`,
    '200 deep',
  ],
  [
    'branching recursion',
    '{{ define "a" }}{{ if . }}{{ range 2 }}{{ template "a" sub $ 1 }}{{ end }}{{ end }}{{ end }}{{ template "a" 99 }}',
    'more work',
  ],
  ['deep parentheses', `{{ ${'('.repeat(50_000)}1${')'.repeat(50_000)} }}`, '200 deep'],
  ['a long template', 'x'.repeat(300_000), '256 KiB'],
  ['endless output', '{{ range 9999999 }}0123456789{{ end }}', '1 MiB'],
  ['a doubling text', '{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', '2 MiB'],
  ['repeat', '{{ repeat 9999999999 "x" }}', '2 MiB'],
  ['indent', '{{ repeat 99999 "\\n" | indent 99999 }}', '2 MiB'],
  ['replace', '{{ $s := repeat 99999 "x" }}{{ replace "x" $s $s }}', '2 MiB'],
  ['regexReplaceAll', '{{ $s := repeat 99999 "x" }}{{ regexReplaceAll ".+" $s (repeat 9999 "$0") }}', '2 MiB'],
  ['a wide printf', '{{ printf "%999999v" (until 9999) }}', '2 MiB'],
  ['randBytes', '{{ randBytes 9999999999 }}', '2 MiB'],
  ['until', '{{ until 9999999999 }}', '100,000 items'],
  ['a doubling list', '{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}', '100,000 items'],
  ['printing shared lists', `${DOUBLING}{{ $l }}`, 'more work'],
  ['comparing shared lists', `${DOUBLING}{{ deepEqual $l $l }}`, 'more work'],
  ['printing a dict in itself', `${CYCLE}{{ toJson $d }}`, '200 deep'],
  ['merging a dict in itself', `${CYCLE}{{ merge $d $d | len }}`, '200 deep'],
  ['deep JSON', '{{ print (repeat 99999 "[") (repeat 99999 "]") | fromJson }}', '200 deep'],
  ['YAML aliases', `{{ fromYaml "a0: &a0 x\\n${ALIASES}" }}`, 'more work'],
  ['a huge pattern', '{{ regexMatch (repeat 400 "\\\\pL{1000}") "x" }}', 'too complex'],
  ['a pattern that looks far ahead', '{{ regexFindAll "a*b|a" (repeat 90000 "a") -1 }}', 'more work'],
  ['endless keys', forever('genPrivateKey "ecdsa"'), 'more work'],
  ['endless CAs', forever('genCA "ca" 1'), 'more work'],
  ['endless hashes', forever('bcrypt "x"'), 'more work'],
  ...[
    'snakecase $big',
    'quote $big',
    'urlquery $big',
    'title $big',
    'b32enc $big',
    'now.String',
    'divf 1 3',
    'dateInZone "MST" 0 "Asia/Dubai"',
  ].map((action): [string, string, string] => [`${action} without end`, forever(action), 'more work']),
];
