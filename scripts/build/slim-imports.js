/** @type {(names: string[]) => (path: string) => string} */
export const unused = (names) => () => `export let ${names.join(', ')};`;

/** @type {(names: string[]) => (path: string) => string} */
const rare = (names) => (path) =>
  `module.exports = { ${names.map((name) => `get ${name}() { return require('${path}').${name}; }`).join(', ')} };`;

/**
 * By package, the imports that it makes at start and that we never use, or use so rarely that they
 * should be evaluated on first use.
 * @type {Record<string, Record<string, (path: string) => string>>}
 */
const REPLACEMENTS = {
  '@kubernetes/client-node': {
    // For its generated clients. undici would also keep the bundle from loading on Node 20.
    undici: unused(['Agent', 'ProxyAgent']),
    socks: unused(['SocksClient']),
    './gen/index.js': unused(['createConfiguration', 'ServerConfiguration']),
    './middleware.js': unused(['setHeaderMiddleware']),
    'socks-proxy-agent': rare(['SocksProxyAgent']),
    'openid-client': rare(['discovery', 'refreshTokenGrant', 'customFetch']),
    'jsonpath-plus': rare(['JSONPath']),
  },
  '@azure/msal-node': { jsonwebtoken: rare(['sign']) },
  '@typespec/ts-http-runtime': {
    'https-proxy-agent': rare(['HttpsProxyAgent']),
    'http-proxy-agent': rare(['HttpProxyAgent']),
  },
  'google-auth-library': { jws: rare(['sign']) },
};

/**
 * Shortens the cold start.
 * @param {typeof REPLACEMENTS} [replacements]
 * @returns {import('esbuild').Plugin}
 */
export const slimImports = (replacements = REPLACEMENTS) => ({
  name: 'slim-imports',
  setup(build) {
    build.onResolve({ filter: /./, namespace: 'file' }, ({ path, importer, resolveDir }) => {
      const [, owner = ''] = /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(importer.replaceAll('\\', '/')) ?? [];
      const contents = replacements[owner]?.[path]?.(path);
      return contents === undefined ? undefined : { path, namespace: 'slim', pluginData: { contents, resolveDir } };
    });
    build.onLoad({ filter: /./, namespace: 'slim' }, ({ pluginData }) => pluginData);
  },
});
