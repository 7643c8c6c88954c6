import { STSClient } from '@aws-sdk/client-sts';
import type { HttpRequest, RequestPresigner } from '@smithy/types';
import type { AwsIdentity } from '../../shared/base/identity.ts';
import type { SignableRequest, Signer } from './cloud-api.ts';
import { sdkCall } from './sdk-call.ts';

const CALLER_IDENTITY = { Action: 'GetCallerIdentity', Version: '2011-06-15' };

// The client finds the credentials, the region and its STS host. Its requests are signed here, and sent by others.
const { config } = new STSClient({});

const asOurselves = sdkCall(
  'NoIdentity',
  'keyferry found no AWS identity of its own',
  'Give it a role, and set AWS_REGION.',
);

export function awsSigner(service: string): Signer {
  return (request) => asOurselves(sign(service, toSdkRequest(request)));
}

export const awsIdentity: AwsIdentity = {
  async signCallerIdentity() {
    const body = new URLSearchParams(CALLER_IDENTITY).toString();
    const headers = await awsSigner('sts')({ method: 'POST', url: await asOurselves(stsUrl()), body });
    // Infisical looks for these two in this spelling.
    const { authorization = '', host = '', ...others } = headers;
    const contentType = 'application/x-www-form-urlencoded; charset=utf-8';
    return { body, headers: { ...others, Authorization: authorization, Host: host, 'Content-Type': contentType } };
  },
};

/** A bearer token for one EKS cluster. It is good for 15 minutes, whatever it says. */
export async function eksToken(clusterName: string): Promise<string> {
  return `k8s-aws-v1.${Buffer.from(await asOurselves(presignForCluster(clusterName))).toString('base64url')}`;
}

async function presignForCluster(clusterName: string): Promise<string> {
  const url = await stsUrl();
  const request = toSdkRequest({ method: 'GET', url }, { 'x-k8s-aws-id': clusterName });
  const signer = (await config.signer()) as unknown as RequestPresigner;
  const { query } = await signer.presign({ ...request, query: CALLER_IDENTITY }, { expiresIn: 60 });
  return `${url.href}?${new URLSearchParams(query as Record<string, string>).toString()}`;
}

async function sign(signingService: string, request: HttpRequest): Promise<Record<string, string>> {
  return (await (await config.signer()).sign(request, { signingService })).headers;
}

async function stsUrl(): Promise<URL> {
  const parameters = { Region: await config.region(), UseFIPS: await config.useFipsEndpoint(), UseDualStack: false };
  return config.endpointProvider(parameters).url;
}

function toSdkRequest({ method, url, body }: SignableRequest, headers: Record<string, string> = {}): HttpRequest {
  const { protocol, hostname, host, pathname } = url;
  return { method, protocol, hostname, path: pathname, body, headers: { ...headers, host } };
}
