import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { errorCode, Failure } from '../base/failure.ts';

/** `load` fills the config. Its errors are reworded, since a YAML error quotes the lines around it, tokens and all. */
export function loadKubeConfig(source: string, load: (config: KubeConfig) => void): KubeConfig {
  const config = new KubeConfig();
  try {
    load(config);
  } catch (error) {
    const isIo = error instanceof Error && 'syscall' in error;
    const [cause] = isIo ? [errorCode(error)] : String(error instanceof Error ? error.message : error).split('\n');
    throw new Failure('NoCluster', `Cannot read ${source} (${cause}).`);
  }
  return config;
}
