import type { AwsIdentity, AzureIdentity, GcpIdentity } from '../../base/identity.ts';

/** One way to log in. */
export interface Credential {
  /** Infisical's name for the login route. The native servers have only the first. */
  route: 'universal-auth' | 'aws-auth' | 'azure-auth' | 'gcp-auth';
  /** Equal exactly when two objects may share a token. */
  key: unknown[];
  /** What to check when the server says no. */
  remedy: string;
  body(): Promise<object>;
}

export function universalCredential(clientId: string, clientSecret: string): Credential {
  return {
    route: 'universal-auth',
    key: [clientId, clientSecret],
    remedy: 'Check clientId and clientSecret.',
    body: async () => ({ clientId, clientSecret }),
  };
}

export function awsCredential(aws: AwsIdentity, identityId: string): Credential {
  return cloudCredential('aws-auth', identityId, [], async () => {
    const { headers, body } = await aws.signCallerIdentity();
    return {
      iamHttpRequestMethod: 'POST',
      iamRequestBody: Buffer.from(body).toString('base64'),
      iamRequestHeaders: Buffer.from(JSON.stringify(headers)).toString('base64'),
    };
  });
}

export function azureCredential(
  azure: AzureIdentity,
  identityId: string,
  resource: string,
  clientId: string | undefined,
): Credential {
  return cloudCredential('azure-auth', identityId, [resource, clientId], async () => ({
    jwt: await azure.accessToken(resource, clientId),
  }));
}

export function gcpIdTokenCredential(gcp: GcpIdentity, identityId: string): Credential {
  return cloudCredential('gcp-auth', identityId, ['id token'], async () => ({ jwt: await gcp.idToken(identityId) }));
}

export function gcpIamCredential(gcp: GcpIdentity, identityId: string, keyFile: string | undefined): Credential {
  return cloudCredential('gcp-auth', identityId, ['signed', keyFile], async () => ({
    jwt: await gcp.signJwt(identityId, keyFile),
  }));
}

function cloudCredential(
  route: Credential['route'],
  identityId: string,
  choices: unknown[],
  prove: () => Promise<object>,
): Credential {
  return {
    route,
    key: [identityId, ...choices],
    remedy: "Check identityId, and that the KMS lets keyferry's cloud identity log in as it by this method.",
    body: async () => ({ identityId, ...(await prove()) }),
  };
}
