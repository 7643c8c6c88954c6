// Without flags, so that it can stand in a JSON schema.
export const HOST_PATTERN = /^[Hh][Tt]{2}[Pp][Ss]?:\/\/(\*\.)?([\w.-]+|\[[\dA-Fa-f:]+\])(:\d+)?\/?$/;

/** Whether `text` is an origin, such as `https://kms.example.com:8443`, or one whose host starts with `*.`. */
export function isHostPattern(text: string): boolean {
  return HOST_PATTERN.test(text) && URL.canParse(text);
}

/** Scheme and port must be equal. `*.` stands for one or more labels. */
export function hostMatches(pattern: URL, url: URL): boolean {
  if (pattern.protocol !== url.protocol || pattern.port !== url.port) return false;
  return pattern.hostname.startsWith('*.')
    ? url.hostname.endsWith(pattern.hostname.slice(1))
    : pattern.hostname === url.hostname;
}
