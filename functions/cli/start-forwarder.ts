import { urlOf } from '../../shared/http/listen.ts';
import { Forwarder, type ForwarderOptions } from '../forwarder/forwarder.ts';
import { Health, serveHealth } from '../forwarder/health.ts';
import { serveRelay } from '../forwarder/relay.ts';
import type { ClusterFlags, RunFlags } from './flags.ts';
import { log } from './output.ts';

export async function startForwarder(
  { namespace, healthListen, kubesealListen }: ClusterFlags & RunFlags,
  options: Pick<ForwarderOptions, 'connection' | 'receiver' | 'signal'>,
): Promise<void> {
  const health = new Health();
  if (healthListen) {
    log('info', 'Serving liveness.', {
      url: `${urlOf(await serveHealth(health, healthListen, options.signal))}/healthz`,
    });
  }
  if (kubesealListen) {
    log('info', 'Serving kubeseal.', { url: urlOf(await serveRelay({ ...options, address: kubesealListen, log })) });
  }
  new Forwarder({ ...options, health, log, namespace }).start();
}
