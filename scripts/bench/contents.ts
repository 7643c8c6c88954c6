export const KEYS = ['USER', 'PASSWORD', 'URL'];

export function valuesAt(path: string): Record<string, string> {
  return Object.fromEntries(KEYS.map((key) => [key, `${key}-of-${path}`.padEnd(48, '0')]));
}

export const TEMPLATES = {
  DSN: 'postgres://{{ .USER.Value | urlquery }}:{{ .PASSWORD.Value | urlquery }}@{{ .URL.Value }}/app',
  '.env': '{{ range $key, $entry := . }}{{ $key }}={{ $entry.Value | quote }}\n{{ end }}',
  '.dockerconfigjson':
    '{{ $auth := printf "%s:%s" .USER.Value .PASSWORD.Value | b64enc }}' +
    '{{ dict "auths" (dict .URL.Value (dict "auth" $auth "username" .USER.Value)) | toJson }}',
};

/** What the templates must give. */
export function renderedAt(path: string): Record<keyof typeof TEMPLATES, string> {
  const { USER = '', PASSWORD = '', URL = '' } = valuesAt(path);
  return {
    DSN: `postgres://${encodeURIComponent(USER)}:${encodeURIComponent(PASSWORD)}@${URL}/app`,
    '.env': `PASSWORD="${PASSWORD}"\nURL="${URL}"\nUSER="${USER}"\n`,
    '.dockerconfigjson': JSON.stringify({ auths: { [URL]: { auth: btoa(`${USER}:${PASSWORD}`), username: USER } } }),
  };
}
