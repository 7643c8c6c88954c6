import { Failure } from '../../shared/base/failure.ts';

/** What every cloud's deployment tells its function. What it should do is in the cluster's settings. */
type Variable = 'KEYFERRY_CLUSTER' | 'KEYFERRY_KUBECONFIG_SECRET' | 'KEYFERRY_QUEUE';

/** Read on use, so that a missing one is logged in the cloud's own format and not as a crash at start. */
export function variable(name: Variable): string {
  const value = process.env[name];
  if (value) return value;
  throw new Failure('NotDeployed', `The environment variable ${name} is not set. Deploy the function with serverless.`);
}
