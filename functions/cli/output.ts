import { jsonLogger } from '../../shared/base/log.ts';

export const SOMETHING_FAILS = 1;
export const COULD_NOT_RUN = 2;

export const log = jsonLogger((line) => process.stderr.write(`${line}\n`));

/** Whoever can write an object's status can put anything in it, so control characters are spelled out. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Aligned columns, as kubectl prints them. */
export function printTable(header: string[], rows: string[][]): void {
  const lines = [header, ...rows].map((cells) => cells.map(printable));
  const widths = header.map((_, column) =>
    lines.reduce((widest, cells) => Math.max(widest, cells[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    column === header.length - 1 ? cell : cell.padEnd((widths[column] ?? 0) + 3);
  print(lines.map((cells) => cells.map(pad).join('')).join('\n'));
}
