import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { decodeJwt } from 'jose';
import type { Answer } from '../kms.ts';
import { bearerOf, CloudStandIn, FORWARDER_ACCOUNT, type Cluster, type ClusterUser } from './cloud.ts';
import type { Internet, Request, Service } from './internet.ts';
import { Issuer } from './issuer.ts';

const ISSUER = 'https://accounts.google.com';
const PLATFORM_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const EMAIL_SCOPE = 'https://www.googleapis.com/auth/userinfo.email';

const denied: Answer = [403, { error: { code: 403, status: 'PERMISSION_DENIED' } }];
const missing: Answer = [404, { error: { code: 404, status: 'NOT_FOUND' } }];
const emailOf = (name: string): string => `${name}@acme-prod.iam.gserviceaccount.com`;

/** The metadata server, OAuth and STS, IAM Credentials, GKE, Pub/Sub, Secret Manager, and Cloud Run's gate. */
export class GcpStandIn extends CloudStandIn {
  readonly name = 'gcp';
  readonly function = emailOf('keyferry-dev');
  readonly forwarder = emailOf('keyferry-dev-fwd');
  /** An account that has a key file. */
  readonly keyed = emailOf('keyed');
  readonly provider = 'projects/123/locations/global/workloadIdentityPools/pool/providers/cluster';
  /** As GCE_METADATA_HOST, it is what a pod on GKE sees. */
  readonly podMetadataHost = 'gke-metadata.internal';
  readonly queueHost = 'pubsub.googleapis.com';
  readonly kubeconfigSecret = 'projects/acme-prod/secrets/kubeconfig/versions/latest';
  readonly functionEnv = {
    K_SERVICE: 'keyferry-dev',
    KEYFERRY_CLUSTER: 'projects/acme-prod/locations/europe-west1/clusters/prod',
    KEYFERRY_PRIVATE_ENDPOINT: 'false',
    KEYFERRY_QUEUE: 'projects/acme-prod/topics/work',
  };
  readonly values = {
    cloud: 'gcp',
    function: {
      url: 'https://keyferry-dev-events-abc-ew.a.run.app',
      subjects: [{ kind: 'User', name: this.function }],
    },
    gcp: { serviceAccount: this.forwarder, workloadIdentityProvider: '' },
  };
  /** Replaces fields of the cluster as GKE describes it. */
  clusterFields: object = {};
  readonly #google = new Issuer();
  readonly #accountKeys = new Map([this.function, this.keyed].map((email) => [email, new Issuer()]));
  readonly #accessTokens = new Map<string, { holder: string; scopes: string[] }>();

  constructor(internet: Internet, cluster: Cluster) {
    super(internet, cluster);
    const only =
      (path: string, serve: Service): Service =>
      (request) =>
        this.#holder(request) !== this.function
          ? denied
          : request.url.pathname === `/v1/${path}`
            ? serve(request)
            : missing;
    const { url } = this.values.function;
    this.serve({
      'metadata.google.internal': (request) => this.#metadata(request, this.function),
      '169.254.169.254': (request) => this.#metadata(request, this.function),
      [this.podMetadataHost]: (request) => this.#metadata(request, this.forwarder),
      'oauth2.googleapis.com': (request) => this.#tokenForKey(request),
      'sts.googleapis.com': (request) => this.#tokenForPod(request),
      'iamcredentials.googleapis.com': (request) => this.#actAs(request),
      'container.googleapis.com': only(this.functionEnv.KEYFERRY_CLUSTER, () => [
        200,
        {
          endpoint: new URL(cluster.server).host,
          masterAuth: { clusterCaCertificate: cluster.ca },
          ...this.clusterFields,
        },
      ]),
      [this.queueHost]: only(`${this.functionEnv.KEYFERRY_QUEUE}:publish`, (request) => this.#publish(request)),
      'secretmanager.googleapis.com': only(`${this.kubeconfigSecret}:access`, () => [
        200,
        { payload: { data: Buffer.from(this.kubeconfig).toString('base64') } },
      ]),
      [new URL(url).host]: async (request) => {
        const claims = await this.#google
          .verify(bearerOf(request), { issuer: ISSUER, audience: url })
          .catch(() => undefined);
        return claims?.email === this.forwarder ? this.behindGate(request) : [403, '<html>Error: Forbidden</html>'];
      },
    });
  }

  get keyFile(): string {
    const private_key = this.#accountKeys.get(this.keyed)?.keys.privateKey.export({ type: 'pkcs8', format: 'pem' });
    return JSON.stringify({ type: 'service_account', client_email: this.keyed, private_key_id: 'key-1', private_key });
  }

  async review(token: string): Promise<ClusterUser> {
    const { holder, scopes } = this.#accessTokens.get(token) ?? assert.fail();
    return { username: scopes.includes(EMAIL_SCOPE) ? holder : '108123456789' };
  }

  readonly verifyIdToken = async ({ jwt, identityId }: Record<string, string>): Promise<string> =>
    String((await this.#google.verify(jwt, { issuer: ISSUER, audience: identityId })).email);

  readonly verifySignedJwt = async ({ jwt = '', identityId }: Record<string, string>): Promise<string> => {
    const { sub = '' } = decodeJwt(jwt);
    await (this.#accountKeys.get(sub) ?? assert.fail()).verify(jwt, { audience: identityId });
    return sub;
  };

  #holder(request: Request): string | undefined {
    const token = this.#accessTokens.get(bearerOf(request));
    return token?.scopes.includes(PLATFORM_SCOPE) ? token.holder : undefined;
  }

  #accessToken(holder: string, scopes: string): object {
    const access_token = `ya29.${randomUUID()}`;
    this.#accessTokens.set(access_token, { holder, scopes: scopes.split(/[ ,]/) });
    return { access_token, expires_in: 3599, token_type: 'Bearer' };
  }

  async #metadata({ url, headers }: Request, email: string): Promise<Answer> {
    if (headers['metadata-flavor'] !== 'Google') return [403, 'Missing Metadata-Flavor header.'];
    const query = (name: string): string | undefined => url.searchParams.get(name) ?? undefined;
    const entries: Record<string, () => object | string | Promise<string>> = {
      instance: () => 'service-accounts/',
      'instance/service-accounts/default/email': () => email,
      'instance/service-accounts/default/token': () => this.#accessToken(email, query('scopes') ?? PLATFORM_SCOPE),
      'instance/service-accounts/default/identity': () =>
        this.#google.sign({ iss: ISSUER, aud: query('audience'), ...(query('format') === 'full' && { email }) }),
    };
    const body = await entries[url.pathname.replace('/computeMetadata/v1/', '')]?.();
    return [body ? 200 : 404, body ?? 'Not found', { 'metadata-flavor': 'Google' }];
  }

  async #tokenForKey({ body }: Request): Promise<Answer> {
    const assertion = new URLSearchParams(body).get('assertion') ?? '';
    const expected = { issuer: this.keyed, audience: 'https://oauth2.googleapis.com/token' };
    const claims = await this.#accountKeys
      .get(this.keyed)
      ?.verify(assertion, expected)
      .catch(() => undefined);
    return claims ? [200, this.#accessToken(this.keyed, String(claims.scope))] : [400, { error: 'invalid_grant' }];
  }

  async #tokenForPod({ body }: Request): Promise<Answer> {
    const form = new URLSearchParams(body);
    const account = await this.cluster.accountOf(
      form.get('subject_token') ?? '',
      `https://iam.googleapis.com/${this.provider}`,
    );
    if (!account || form.get('audience') !== `//iam.googleapis.com/${this.provider}`)
      return [400, { error: 'invalid_grant' }];
    return [200, this.#accessToken(account, form.get('scope') ?? '')];
  }

  async #actAs(request: Request): Promise<Answer> {
    const [, email = '', action] = /^\/v1\/projects\/-\/serviceAccounts\/(.+):(\w+)$/.exec(request.url.pathname) ?? [];
    const { payload, audience } = JSON.parse(request.body) as Record<string, string>;
    const holder = this.#holder(request);
    if (action === 'signJwt' && holder === email) {
      return [200, { keyId: 'key-1', signedJwt: await this.#accountKeys.get(email)?.sign(JSON.parse(payload ?? '')) }];
    }
    if (action !== 'generateIdToken' || holder !== FORWARDER_ACCOUNT || email !== this.forwarder) return denied;
    return [200, { token: await this.#google.sign({ iss: ISSUER, aud: audience, email }) }];
  }

  #publish({ body }: Request): Answer {
    const { messages } = JSON.parse(body) as { messages: { data: string }[] };
    if (messages.length > 1000 || body.length > 10_000_000)
      return [400, { error: { code: 400, status: 'INVALID_ARGUMENT' } }];
    this.queue.push(...messages.map(({ data }) => Buffer.from(data, 'base64').toString()));
    return [200, { messageIds: messages.map(() => randomUUID()) }];
  }
}
