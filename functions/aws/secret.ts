import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { sdkFailure } from '../identity/sdk-failure.ts';
import { TIMEOUTS } from './timeouts.ts';

export async function readSecret(arn: string): Promise<string> {
  const client = new SecretsManagerClient({ region: arn.split(':')[3], ...TIMEOUTS });
  const { SecretString, SecretBinary = [] } = await client
    .send(new GetSecretValueCommand({ SecretId: arn }))
    .catch(
      sdkFailure('CloudError', `Secrets Manager did not give ${arn}`, "Check that it exists, and keyferry's role."),
    )
    .finally(() => client.destroy());
  return SecretString ?? Buffer.from(SecretBinary).toString();
}
