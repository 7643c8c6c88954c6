import { fieldsOf } from '../../shared/base/json.ts';
import { fromBase64, type CloudAccess } from '../cloud/cluster-access.ts';
import { awsSigner, eksToken } from '../identity/aws.ts';
import { callCloud } from '../identity/cloud-api.ts';

/** The cluster is its address in the EKS API, which ends in its name. The secret is an ARN. */
export const awsAccess: CloudAccess = {
  async locate(cluster) {
    const reply = await callCloud('describe', { method: 'GET', url: new URL(cluster) }, awsSigner('eks'));
    const { endpoint, certificateAuthority } = fieldsOf(reply.cluster);
    return { server: endpoint as string | undefined, ca: fromBase64(fieldsOf(certificateAuthority).data) };
  },
  token: (cluster) => eksToken(cluster.slice(cluster.lastIndexOf('/') + 1)),
  readSecret: async (arn) => (await import('./secret.ts')).readSecret(arn),
};
