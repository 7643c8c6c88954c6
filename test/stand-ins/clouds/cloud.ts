import type { Cloud } from '../../../shared/base/identity.ts';
import type { Internet, Request, Service } from './internet.ts';

/** What the clouds know of the cluster. */
export interface Cluster {
  server: string;
  /** PEM, in base64. */
  ca: string;
  /** The ServiceAccount that a projected token stands for, if it is for this audience. */
  accountOf(token: string, audience: string): Promise<string | undefined>;
}

export interface ClusterUser {
  username: string;
  groups?: string[];
}

export const FORWARDER_ACCOUNT = 'system:serviceaccount:keyferry-system:keyferry-forwarder';

/** Our own imitation of the services of one cloud that keyferry calls. It checks every signature and token. */
export abstract class CloudStandIn {
  abstract readonly name: Cloud;
  /** What the platform and the stack put into the function's environment. */
  abstract readonly functionEnv: NodeJS.ProcessEnv;
  /** The value of KEYFERRY_KUBECONFIG_SECRET that leads to `kubeconfig`. */
  abstract readonly kubeconfigSecret: string;
  abstract readonly queueHost: string;
  /** The chart's values, as the stack gives them. */
  abstract readonly values: { function: { url: string; subjects: { kind: string; name: string }[] } };

  /** The messages that were sent, decoded. */
  queue: string[] = [];
  kubeconfig = '';
  /** The function, for calls that its gate lets through. */
  behindGate: Service = () => [503, 'No function is running.'];
  protected readonly internet: Internet;
  protected readonly cluster: Cluster;

  constructor(internet: Internet, cluster: Cluster) {
    this.internet = internet;
    this.cluster = cluster;
  }

  /** Who a bearer token is to the managed cluster. It throws for any other token. */
  abstract review(token: string): Promise<ClusterUser>;

  protected serve(services: Record<string, Service>): void {
    for (const [host, service] of Object.entries(services)) this.internet.services.set(host, service);
  }
}

export function bearerOf({ headers }: Request): string {
  return headers.authorization?.replace(/^Bearer /, '') ?? '';
}
