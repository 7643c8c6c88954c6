import { fieldsOf } from '../../shared/base/json.ts';
import { fromBase64, type CloudAccess } from '../cloud/cluster-access.ts';
import { bearer, callCloud } from '../identity/cloud-api.ts';
import { gcpAccessToken } from '../identity/gcp.ts';

/** The cluster and the secret version are resource names, which start with `projects/`. */
export const gcpAccess: CloudAccess = {
  async locate(name) {
    const url = new URL(`https://container.googleapis.com/v1/${name}`);
    const cluster = await callCloud('get', { method: 'GET', url }, bearer(gcpAccessToken));
    const { dnsEndpointConfig, ipEndpointsConfig } = fieldsOf(cluster.controlPlaneEndpointsConfig);
    const dns = fieldsOf(dnsEndpointConfig);
    // The DNS endpoint has a public certificate, and needs neither a network nor an authorised address.
    if (dns.allowExternalTraffic === true) return { server: httpsUrl(dns.endpoint) };
    const privateEndpoint =
      process.env.KEYFERRY_PRIVATE_ENDPOINT === 'true' ? fieldsOf(ipEndpointsConfig).privateEndpoint : undefined;
    return {
      server: httpsUrl(privateEndpoint ?? cluster.endpoint),
      ca: fromBase64(fieldsOf(cluster.masterAuth).clusterCaCertificate),
    };
  },
  token: gcpAccessToken,
  async readSecret(version) {
    const url = new URL(`https://secretmanager.googleapis.com/v1/${version}:access`);
    const { payload } = await callCloud('get', { method: 'GET', url }, bearer(gcpAccessToken));
    return fromBase64(fieldsOf(payload).data) ?? '';
  },
};

function httpsUrl(host: unknown): string | undefined {
  return typeof host === 'string' ? `https://${host}` : undefined;
}
