import { decode, trimWhere, type Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';

export interface Token {
  type: 'text' | 'open' | 'close' | 'word' | 'field' | 'variable' | 'number' | 'quoted' | 'mark' | 'end';
  text: Bytes;
  offset: number;
  /** White space comes before it: `.a .b` is two terms, and `.a.b` one. */
  isSpaced: boolean;
}

const NUMBER = String.raw`(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|0[oObB][\d_]*|(?=\.?\d)[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)i?`;
const NAME = String.raw`[\w\x80-\xff]`;
const PATTERNS: [Token['type'], RegExp][] = [
  ['number', new RegExp(`[+-]?${NUMBER}(?:[+-]${NUMBER})?`, 'y')],
  ['field', new RegExp(`\\.${NAME}*`, 'y')],
  ['variable', new RegExp(`\\$${NAME}*`, 'y')],
  ['word', new RegExp(`${NAME}+`, 'y')],
  ['quoted', /"[^"\\\n]*(?:\\[^\n][^"\\\n]*)*"|'[^'\\\n]*(?:\\[^\n][^'\\\n]*)*'|`[^`]*`/y],
  ['mark', /:=|[=|,()]/y],
];
const SPACE = /[ \t\r\n]*/y;
const OPEN = /\{\{(-[ \t\r\n])?/y;
const CLOSE = /(?:(?<=[ \t\r\n])-)?\}\}/y;
const COMMENT_CLOSE = /(?:[ \t\r\n]-)?\}\}/y;
const AFTER_NAME = /[ \t\r\n.,|:()]|\}\}|$/y;

/** Splits a template into text and the tokens of its actions, with comments and trimmed space left out. */
export function scan(source: Bytes): Token[] {
  const tokens: Token[] = [];
  let offset = 0;
  const peek = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = offset;
    return pattern.exec(source)?.[0];
  };
  const take = (pattern: RegExp): string | undefined => {
    const text = peek(pattern);
    offset += text?.length ?? 0;
    return text;
  };

  const comment = (start: number): string => {
    const end = source.indexOf('*/', offset + 2);
    if (end < 0) fault('the comment is never closed', start);
    offset = end + 2;
    return take(COMMENT_CLOSE) ?? fault('"}}" must follow the end of a comment', offset);
  };

  const action = (start: number): string => {
    tokens.push({ type: 'open', text: '{{', offset: start, isSpaced: false });
    for (;;) {
      const isSpaced = take(SPACE) !== '';
      const at = offset;
      const close = take(CLOSE);
      if (close) {
        tokens.push({ type: 'close', text: '}}', offset: at, isSpaced });
        return close;
      }
      if (at === source.length) fault('the action is never closed with "}}"', start);
      const [type] = PATTERNS.find(([, pattern]) => take(pattern) !== undefined) ?? [];
      if (!type) fault(/["'`]/.test(source.charAt(at)) ? 'the quote is never closed' : 'unexpected character', at);
      const text = source.slice(at, offset);
      if (['field', 'variable', 'word'].includes(type)) {
        if (peek(AFTER_NAME) === undefined || !/^[.$]?[\p{L}\p{Nd}_]*$/u.test(decode(text))) {
          fault('a name takes only letters, digits and "_"; for other keys write (index . "a-b")', at);
        }
      }
      tokens.push({ type, text, offset: at, isSpaced });
    }
  };

  while (offset < source.length) {
    const textStart = offset;
    const found = source.indexOf('{{', offset);
    const start = found < 0 ? source.length : found;
    offset = start;
    const open = take(OPEN);
    const text = trimWhere(source.slice(textStart, start), (byte) => ' \t\r\n'.includes(byte), {
      start: false,
      end: open !== undefined && open !== '{{',
    });
    if (text) tokens.push({ type: 'text', text, offset: textStart, isSpaced: false });
    if (!open) break;
    const close = source.startsWith('/*', offset) ? comment(start) : action(start);
    if (close !== '}}') take(SPACE);
  }
  return tokens;
}
