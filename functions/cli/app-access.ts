import { createApp, type Engine } from '../../shared/app/app.ts';
import type { Connection } from '../../shared/cluster/connection.ts';
import { ambientIdentities } from '../identity/ambient.ts';
import { connectByFlags } from './cluster-access.ts';
import type { ClusterFlags } from './flags.ts';
import { log } from './output.ts';

export function appByFlags(flags: ClusterFlags): { engine: Engine; connection: Connection } {
  const connection = connectByFlags(flags);
  const engine = createApp({
    connection,
    clock: Date.now,
    log,
    identities: ambientIdentities,
    namespace: flags.namespace,
  });
  return { engine, connection };
}
