import { hostMatches } from '../../http/host-pattern.ts';

/** One of Azure's separate clouds. */
export interface AzureCloud {
  authority: URL;
  storeHosts: URL[];
  vaultHost: URL;
  /** The audience of a token for its vaults. */
  vaultResource: string;
}

export const PUBLIC_CLOUD = cloud(
  'login.microsoftonline.com',
  ['azconfig.io', 'appconfig.azure.com'],
  'vault.azure.net',
);

const CLOUDS = [
  PUBLIC_CLOUD,
  cloud('login.microsoftonline.us', ['azconfig.azure.us', 'appconfig.azure.us'], 'vault.usgovcloudapi.net'),
  cloud('login.chinacloudapi.cn', ['azconfig.azure.cn', 'appconfig.azure.cn'], 'vault.azure.cn'),
];

export const STORE_HOSTS = CLOUDS.flatMap(({ storeHosts }) => storeHosts);
export const VAULT_HOSTS = CLOUDS.map(({ vaultHost }) => vaultHost);

/** Undefined for a host that is not Azure's own. */
export function cloudOf(url: URL): AzureCloud | undefined {
  return CLOUDS.find(({ storeHosts, vaultHost }) =>
    [...storeHosts, vaultHost].some((pattern) => hostMatches(pattern, url)),
  );
}

function cloud(authority: string, storeDomains: string[], vaultDomain: string): AzureCloud {
  return {
    authority: new URL(`https://${authority}`),
    storeHosts: storeDomains.map((domain) => new URL(`https://*.${domain}`)),
    vaultHost: new URL(`https://*.${vaultDomain}`),
    vaultResource: `https://${vaultDomain}`,
  };
}
