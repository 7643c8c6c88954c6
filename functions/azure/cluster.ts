import { load } from 'js-yaml';
import { fieldsOf } from '../../shared/base/json.ts';
import { fromBase64, type CloudAccess } from '../cloud/cluster-access.ts';
import { azureToken, callManagement } from '../identity/azure.ts';
import { bearer, callCloud } from '../identity/cloud-api.ts';

/** The application that every AKS cluster with Entra integration takes tokens for. */
const AKS_SERVER = '6dae42f8-4368-4678-94ff-3960e28e3630';

/** The cluster is a resource id. The secret is a Key Vault secret's URL. */
export const azureAccess: CloudAccess = {
  async locate(id) {
    // Only this action gives the CA. With Entra integration the kubeconfig that it returns holds no credential.
    const { kubeconfigs } = await callManagement(`${id}/listClusterUserCredential?api-version=2025-01-01&format=exec`);
    const kubeconfig = fieldsOf(load(fromBase64(firstOf(kubeconfigs).value) ?? '{}'));
    const cluster = fieldsOf(firstOf(kubeconfig.clusters).cluster);
    return { server: cluster.server as string | undefined, ca: fromBase64(cluster['certificate-authority-data']) };
  },
  token: azureToken(AKS_SERVER),
  async readSecret(secret) {
    const url = new URL(`${secret}?api-version=7.5`);
    const { value } = await callCloud('get', { method: 'GET', url }, bearer(azureToken('https://vault.azure.net')));
    return String(value);
  },
};

function firstOf(list: unknown): Record<string, unknown> {
  return fieldsOf(fieldsOf(list)[0]);
}
