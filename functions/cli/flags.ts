import { InvalidArgumentError } from 'commander';
import type { Cloud } from '../../shared/base/identity.ts';
import { isNamespaceName } from '../../shared/cluster/resources.ts';
import type { ListenAddress } from '../../shared/http/listen.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface TokenFlags {
  tokenFile?: string;
}

export interface RunFlags {
  healthListen?: ListenAddress;
  kubesealListen?: ListenAddress;
}

export type AnnounceFlags = { announceListen?: ListenAddress };
export type ServeFlags = TokenFlags & AnnounceFlags & { listen: ListenAddress };
export type ForwardFlags = TokenFlags & RunFlags & { url: URL; auth: 'token' | Cloud; functionId?: string };
export type ResyncFlags = { all?: boolean };
export type StatusFlags = { output: 'table' | 'json' };

export function parseNamespace(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('It is not a namespace name.');
}

export function parseListenAddress(text: string): ListenAddress {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (host !== undefined && Number(port) < 65_536) return { host: host || undefined, port: Number(port) };
  throw new InvalidArgumentError('Give a host and a port, such as 127.0.0.1:8080 or, for every address, :8080.');
}

export function parseUrl(text: string): URL {
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return new URL(text);
  throw new InvalidArgumentError('Give an http or https URL.');
}
