import { joinChecked, STEP_COST, type Budget } from '../budget.ts';
import { decode, encode, type Bytes } from '../bytes.ts';
import { integerIn, type Value } from '../values.ts';
import { format, show, withType } from './printing.ts';
import type { Directive } from './verbs.ts';

const INDEX = String.raw`(?:\[([^\][]{0,20})\])?`;
const DIRECTIVE = new RegExp(
  String.raw`%([-+# 0]*)${INDEX}(\*|\d+)?(?:(\.)(?=[^])${INDEX}(\*|\d+)?)?${INDEX}([^])?|[^%]+`,
  'gu',
);
const WIDEST = 1_000_000;

/** As `fmt.Sprintf`, with Go's own marks for a directive that does not fit its argument. */
export function printf(layout: Bytes, values: Value[], budget: Budget): Bytes {
  let next = 0;
  let isReordered = false;

  const directiveAt = (match: RegExpExecArray): Bytes => {
    const [whole, givenFlags, widthIndex, widthText, point, precisionIndex, precisionText, valueIndex, verb] = match;
    budget.spend(STEP_COST);
    if (givenFlags === undefined) return encode(whole);
    let marks = '';
    let isIndexGood = true;
    const choose = (index: string | undefined): void => {
      if (index === undefined) return;
      isReordered = true;
      if (/^\d+$/.test(index) && Number(index) >= 1 && Number(index) <= values.length) next = Number(index) - 1;
      else isIndexGood = false;
    };
    const amount = (text: string | undefined, least: number, mark: string): number | undefined => {
      if (text === undefined) return undefined;
      const given =
        text === '*' ? Number(next < values.length ? integerIn(values[next++] ?? null) : NaN) : Number(text);
      if (given >= least && given <= WIDEST) return given;
      marks += `%!(${mark})`;
      return undefined;
    };

    choose(widthIndex);
    if (widthIndex !== undefined && widthText !== '*' && (widthText ?? point)) isIndexGood = false;
    const width = amount(widthText, -WIDEST, 'BADWIDTH');
    choose(precisionIndex);
    const precision = point ? amount(precisionText ?? '0', 0, 'BADPREC') : undefined;
    choose(valueIndex);
    if (verb === undefined) return `${marks}%!(NOVERB)`;
    if (verb === '%') return `${marks}%`;
    if (!isIndexGood || next >= values.length)
      return `${marks}%!${encode(verb)}(${isIndexGood ? 'MISSING' : 'BADINDEX'})`;

    const flags = givenFlags + ((width ?? 0) < 0 ? '-' : '');
    const directive: Directive = { verb, flags, width: width && Math.abs(width), precision };
    if (verb === 'v') {
      directive.style = flags.includes('#') ? 'source' : flags.includes('+') ? 'labelled' : undefined;
      directive.flags = flags.replace(/[#+]/g, '');
    }
    return marks + format(values[next++] ?? null, directive);
  };

  const text = joinChecked(decode(layout).matchAll(DIRECTIVE), '', directiveAt);
  if (isReordered || next >= values.length) return text;
  return `${text}%!(EXTRA ${joinChecked(values.slice(next), ', ', (value) => withType(value, show(value)))})`;
}
