import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { sdkCall } from '../identity/sdk-call.ts';

export async function readSecret(arn: string): Promise<string> {
  const client = new SecretsManagerClient({ region: arn.split(':')[3] });
  const call = sdkCall(
    'CloudError',
    `Secrets Manager did not give ${arn}`,
    "Check that it exists, and keyferry's role.",
  );
  const reply = call(client.send(new GetSecretValueCommand({ SecretId: arn })));
  const { SecretString, SecretBinary = [] } = await reply.finally(() => client.destroy());
  return SecretString ?? Buffer.from(SecretBinary).toString();
}
