import { serviceIdentity } from '../../shared/app/service-identity.ts';
import { ClusterClient } from '../../shared/cluster/client.ts';
import { describe } from '../../shared/cluster/resources.ts';
import { connectByFlags } from './cluster-access.ts';
import type { ClusterFlags } from './flags.ts';
import { log, print } from './output.ts';

export async function identity(name: string, flags: ClusterFlags): Promise<void> {
  const cluster = new ClusterClient(connectByFlags(flags), { concurrency: 1 });
  const { nodeId, formerly } = await serviceIdentity(cluster, name, flags.namespace);
  if (formerly) log('info', `The mnemonic is the old operator's, in ${describe(formerly)}.`);
  print(nodeId);
}
