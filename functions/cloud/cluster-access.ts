import { errorFields, Failure } from '../../shared/base/failure.ts';
import type { Logger } from '../../shared/base/log.ts';
import { MINUTE_MS } from '../../shared/base/time.ts';
import { connect, connectWithToken, type ClusterAddress, type Connection } from '../../shared/cluster/connection.ts';
import { remembered } from '../../shared/http/remembered.ts';
import { variable } from './environment.ts';

/** What one cloud contributes to reaching a cluster. */
export interface CloudAccess {
  /** Asks the cloud's own API where its managed cluster is, so that a new CA needs no deploy. */
  locate(cluster: string): Promise<Partial<ClusterAddress>>;
  /** A bearer token that is good for at least two minutes. */
  token(cluster: string): Promise<string>;
  readSecret(secret: string): Promise<string>;
}

const LOOKUP_STANDS_MS = 5 * MINUTE_MS;

/** The cloud's own cluster as the function itself, or any other by a kubeconfig from the cloud's secret store. */
export function cloudConnection(access: CloudAccess, log: Logger): Connection {
  let known: { source: string; connection: Connection } | undefined;
  // The same answer keeps the same connection, and so its open sockets.
  const keep = async (source: string, open: () => Connection | Promise<Connection>): Promise<Connection> => {
    if (known?.source !== source) known = { source, connection: await open() };
    return known.connection;
  };

  const lookUp = async (): Promise<Connection> => {
    if (process.env.KEYFERRY_KUBECONFIG_SECRET) {
      const text = await access.readSecret(variable('KEYFERRY_KUBECONFIG_SECRET'));
      return keep(text, () => connectByKubeconfig(text));
    }
    const cluster = variable('KEYFERRY_CLUSTER');
    const { server, ca } = await access.locate(cluster);
    if (!server || !URL.canParse(server)) throw new Failure('NoCluster', `${cluster} has no API endpoint yet.`);
    const token = remembered(MINUTE_MS, () => access.token(cluster));
    return keep(`${server} ${ca}`, () => connectWithToken({ server, ca }, token));
  };

  const current = remembered(LOOKUP_STANDS_MS, () =>
    lookUp().catch((error: unknown) => {
      if (!known) throw error;
      log(
        'warn',
        'The way to the cluster could not be looked up again; the last one stays in use.',
        errorFields(error),
      );
      return known.connection;
    }),
  );
  return async () => (await current())();
}

async function connectByKubeconfig(text: string): Promise<Connection> {
  const { loadKubeConfig } = await import('../../shared/cluster/kubeconfig.ts');
  return connect(loadKubeConfig('the kubeconfig in the secret store', (config) => config.loadFromString(text)));
}

export function fromBase64(value: unknown): string | undefined {
  return typeof value === 'string' ? Buffer.from(value, 'base64').toString() : undefined;
}
