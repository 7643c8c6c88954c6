import { readFile } from 'node:fs/promises';
import type { ControlPlane } from '../../../scripts/local-cluster/control-plane.ts';
import { AwsStandIn } from './aws.ts';
import { AzureStandIn } from './azure.ts';
import type { Cluster, ClusterUser } from './cloud.ts';
import { GcpStandIn } from './gcp.ts';
import { Internet } from './internet.ts';

/** The three clouds, with one real control plane as the managed cluster of each. */
export class Sky {
  readonly internet: Internet;
  readonly aws: AwsStandIn;
  readonly gcp: GcpStandIn;
  readonly azure: AzureStandIn;
  readonly cluster: Cluster = { server: '', ca: '', accountOf: async () => undefined };

  private constructor(internet: Internet) {
    this.internet = internet;
    this.aws = new AwsStandIn(internet, this.cluster);
    this.gcp = new GcpStandIn(internet, this.cluster);
    this.azure = new AzureStandIn(internet, this.cluster);
    internet.services.set('127.0.0.1', async ({ body }) => {
      const review = JSON.parse(body) as { spec: { token: string } };
      const user = await Promise.any(
        [this.aws, this.gcp, this.azure].map((cloud) => cloud.review(review.spec.token)),
      ).catch(() => undefined);
      return [200, { ...review, status: { authenticated: user !== undefined, user } }];
    });
  }

  static async start(): Promise<Sky> {
    return new Sky(await Internet.start());
  }

  /** For `ControlPlane.start`. */
  get tokenReviewer(): string {
    return this.internet.url;
  }

  /** `server` may be a proxy with the API server's certificate. */
  async manage(plane: ControlPlane, server = plane.server): Promise<void> {
    this.cluster.server = server;
    this.cluster.ca = await readFile(plane.caFile, 'base64');
    this.cluster.accountOf = async (token, audience) => {
      const path = '/apis/authentication.k8s.io/v1/tokenreviews';
      const review = await plane.admin.request<{ status: { user?: ClusterUser } }>('POST', path, {
        spec: { token, audiences: [audience] },
      });
      return review.status.user?.username;
    };
  }

  /** Gives each cloud's function the roles that infra/rbac.yaml has for the account keyferry-function. */
  async bindFunctions({ admin }: ControlPlane): Promise<void> {
    const apiGroup = 'rbac.authorization.k8s.io';
    const subjects = [this.aws, this.gcp, this.azure].flatMap(({ values }) => values.function.subjects);
    for (const [role, namespace] of [
      ['ClusterRole', undefined],
      ['Role', 'keyferry-system'],
    ]) {
      await admin.apply({
        apiVersion: `${apiGroup}/v1`,
        kind: `${role}Binding`,
        metadata: { name: 'cloud-functions', namespace },
        roleRef: { apiGroup, kind: role, name: 'keyferry-function' },
        subjects,
      });
    }
  }
}
