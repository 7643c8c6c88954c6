import { onTestFinished } from 'vitest';
import { functionZip } from '../../scripts/build/function-zip.js';
import type { Cloud } from '../../shared/base/identity.ts';
import { BATCH_CONTENT_TYPE, EVENTS_PATH } from '../../shared/wire/protocol.ts';
import type { Sky } from '../stand-ins/clouds/sky.ts';
import { unpack, type Platform } from '../stand-ins/platforms/platform.ts';
import { PLATFORMS } from '../stand-ins/platforms/platforms.ts';

const folders = new Map<Cloud, Promise<string>>();

/** The zip that ships, unpacked. */
export function functionFolder(sky: Sky, cloud: Cloud): Promise<string> {
  if (!folders.has(cloud))
    folders.set(
      cloud,
      functionZip(cloud).then((zip) => unpack(zip, sky.internet.folder)),
    );
  return folders.get(cloud)!;
}

/** A cold function behind its cloud's gate, for one test. */
export async function startFunction(sky: Sky, cloud: Cloud, env = {}, launch = PLATFORMS[cloud]): Promise<Platform> {
  const platform = launch(await functionFolder(sky, cloud), { ...sky.internet.env, ...sky[cloud].functionEnv, ...env });
  sky[cloud].behindGate = (request) => platform.call(request);
  sky[cloud].queue = [];
  sky.internet.requests = [];
  onTestFinished(() => platform.stop());
  return platform;
}

export async function call(
  platform: Pick<Platform, 'call'>,
  method: string,
  pathname: string,
  body: object | string = '',
) {
  const [status, text, headers] = await platform.call({
    method,
    url: { pathname },
    headers: body ? { 'content-type': BATCH_CONTENT_TYPE } : {},
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return {
    status,
    json: headers?.['content-type']?.startsWith('application/json') ? JSON.parse(text as string) : undefined,
  };
}

export function post(platform: Pick<Platform, 'call'>, ...events: object[]) {
  return call(platform, 'POST', EVENTS_PATH, events);
}
