import { Failure } from '../../shared/base/failure.ts';
import { HOUR_MS } from '../../shared/base/time.ts';
import { remembered } from '../../shared/http/remembered.ts';
import { bearer, type Signer } from '../identity/cloud-api.ts';
import type { ForwardFlags } from './flags.ts';
import { sharedToken } from './token.ts';

/** How the forwarder gets through the function's gate. Only the chosen cloud's SDK is loaded. */
export async function signerByFlags(flags: ForwardFlags): Promise<() => Signer> {
  const { auth, url, functionId } = flags;
  if (auth !== 'token' && url.protocol !== 'https:') throw new Failure('NoToken', `--auth ${auth} needs an https URL.`);
  if (auth === 'aws') {
    const { awsSigner } = await import('../identity/aws.ts');
    return () => awsSigner('lambda');
  }
  if (auth === 'gcp') {
    const { idTokenSigner } = await import('../identity/gcp.ts');
    return () => idTokenSigner(url);
  }
  if (auth === 'azure' && functionId !== undefined) {
    const { functionKey } = await import('../identity/azure.ts');
    return () => keySigner(remembered(HOUR_MS, () => functionKey(functionId)));
  }
  const token = await sharedToken(flags);
  return () => (auth === 'azure' ? keySigner : bearer)(async () => token);
}

function keySigner(key: () => Promise<string>): Signer {
  return async () => ({ 'x-functions-key': await key() });
}
