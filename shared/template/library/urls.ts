import { isIPv6 } from 'node:net';
import type { Budget } from '../budget.ts';
import type { Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { percentEncode } from '../format/quoting.ts';
import { fn, onText, toArgument, type Functions } from '../signature.ts';
import { dict, type Dict } from '../values.ts';

// The WHATWG parser would lower-case hosts, drop default ports and resolve dots. Go's does none of that.
const PARTS = /^(?:([A-Za-z][A-Za-z\d+.-]*):)?([^?#]*)(?:\?([^#]*))?(?:#([^]*))?$/;
const ESCAPED_IN = {
  userinfo: /[^\w.~$&+,;=-]/g,
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
};

export const URLS: Functions = {
  urlParse: onText((text) => dict(Object.entries(parseUrl(text)))),
  urlJoin: fn(['dict'], joinUrl),
};

function parseUrl(text: Bytes): Record<string, Bytes> {
  const [, scheme = '', rest = '', query = '', fragment = ''] = PARTS.exec(text) ?? [];
  if (/[^ -~\x80-\xff]/.test(rest + query) || (!scheme && /^[^/]*:/.test(rest))) invalid();
  const isOpaque = scheme !== '' && !rest.startsWith('/');
  const hasAuthority = rest.startsWith('//') && (scheme !== '' || !rest.startsWith('///'));
  const [, authority = '', path = ''] = hasAuthority ? (/^\/\/([^/]*)([^]*)$/.exec(rest) ?? []) : ['', '', rest];
  const at = authority.lastIndexOf('@');
  const host = parseHost(authority.slice(at + 1));
  return {
    scheme: scheme.toLowerCase(),
    userinfo: at < 0 ? '' : normalUserinfo(authority.slice(0, at)),
    host,
    hostname: host.replace(/:\d*$/, '').replace(/^\[(.*)\]$/, '$1'),
    path: isOpaque ? '' : unescape(path),
    opaque: isOpaque ? rest : '',
    query,
    fragment: unescape(fragment),
  };
}

function parseHost(text: Bytes): Bytes {
  const address = /^\[([^%\]]*)(?:%25[^\]]+)?\](?::\d*)?$/.exec(text)?.[1];
  const isValid = text.includes('[')
    ? isIPv6(address ?? '')
    : !text.includes(':') || /^\d*$/.test(text.slice(text.lastIndexOf(':') + 1));
  const unescapable = text.replace(/%25|%[89a-f][\da-f]|[\x80-\xff]/gi, '');
  return isValid && unescapable.search(ESCAPED_IN.host) < 0 ? unescape(text) : invalid();
}

function normalUserinfo(text: Bytes): Bytes {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(text)) invalid();
  const colon = text.indexOf(':');
  const parts = colon < 0 ? [text] : [text.slice(0, colon), text.slice(colon + 1)];
  return parts.map((part) => percentEncode(unescape(part), ESCAPED_IN.userinfo)).join(':');
}

function joinUrl({ entries }: Dict, budget: Budget): Bytes {
  const part = (name: string): Bytes =>
    entries.has(name) ? (toArgument('string', entries.get(name) ?? null, budget) as Bytes) : '';
  const [scheme = '', opaque = '', host = '', path = '', userinfo = '', query = '', fragment = ''] =
    'scheme opaque host path userinfo query fragment'.split(' ').map(part);
  const user = userinfo && `${normalUserinfo(userinfo)}@`;
  const authority = host || user || (scheme && path) ? `//${user}${percentEncode(host, ESCAPED_IN.host)}` : '';
  const escapedPath = path === '*' ? path : percentEncode(path, ESCAPED_IN.path);
  const lead = host && /^[^/]/.test(path) ? '/' : !scheme && !authority && /^[^/]*:/.test(path) ? './' : '';
  return [
    scheme && `${scheme}:`,
    opaque || authority + lead + escapedPath,
    query && `?${query}`,
    fragment && `#${percentEncode(fragment, ESCAPED_IN.fragment)}`,
  ].join('');
}

function unescape(text: Bytes): Bytes {
  return text.replace(/%([\da-f]{2})?/gi, (_, hex?: string) =>
    hex ? String.fromCharCode(parseInt(hex, 16)) : invalid(),
  );
}

function invalid(): never {
  return fault('the text is not a URL; a password in it may need urlquery');
}
