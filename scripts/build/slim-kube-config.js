/** What KubeConfig imports only for client-node's generated clients, which we do not use. */
const UNUSED = {
  undici: ['Agent', 'ProxyAgent'],
  socks: ['SocksClient'],
  './gen/index.js': ['createConfiguration', 'ServerConfiguration'],
  './middleware.js': ['setHeaderMiddleware'],
};

/** What it needs only for a proxy or a rare login, and so should evaluate on first use. */
const RARE = {
  'socks-proxy-agent': ['SocksProxyAgent'],
  'openid-client': ['discovery', 'refreshTokenGrant', 'customFetch'],
  'jsonpath-plus': ['JSONPath'],
};

/** @type {Record<string, string>} */
const REPLACEMENTS = Object.fromEntries([
  ...Object.entries(UNUSED).map(([path, names]) => [path, `export let ${names.join(', ')};`]),
  ...Object.entries(RARE).map(([path, names]) => [
    path,
    `module.exports = { ${names.map((name) => `get ${name}() { return require('${path}').${name}; }`).join(', ')} };`,
  ]),
]);

/**
 * Halves the cold start, and lets the bundle load on Node 20, where undici does not.
 * @type {import('esbuild').Plugin}
 */
export const slimKubeConfig = {
  name: 'slim-kube-config',
  setup(build) {
    build.onResolve({ filter: /./, namespace: 'file' }, ({ path, importer, resolveDir }) =>
      Object.hasOwn(REPLACEMENTS, path) && /@kubernetes[\\/]client-node/.test(importer)
        ? { path, namespace: 'slim', pluginData: resolveDir }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'slim' }, ({ path, pluginData }) => ({
      contents: REPLACEMENTS[path],
      resolveDir: String(pluginData),
    }));
  },
};
