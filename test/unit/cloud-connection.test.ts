import { afterEach, expect, test, vi } from 'vitest';
import { cloudConnection } from '../../functions/cloud/cluster-access.ts';
import { Failure } from '../../shared/base/failure.ts';
import { MINUTE_MS } from '../../shared/base/time.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test('a warm function renews its token, follows a cluster that moves, and outlasts an outage of the look-up', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  vi.stubEnv('KEYFERRY_CLUSTER', 'prod');
  let tokens = 0;
  const locate = vi.fn<() => Promise<{ server: string }>>().mockResolvedValue({ server: 'https://old.example.com' });
  const log = vi.fn<() => void>();
  const connection = cloudConnection(
    { locate, token: async () => `token-${++tokens}`, readSecret: async () => '' },
    log,
  );
  const after = async (minutes: number) => {
    vi.setSystemTime(Date.now() + minutes * MINUTE_MS);
    return (await connection()).options;
  };

  const { agent } = await after(0);
  expect((await after(0.5)).headers.authorization).toBe('Bearer token-1');
  const later = await after(6);
  expect([later.headers.authorization, later.agent === agent, locate.mock.calls.length]).toEqual([
    'Bearer token-2',
    true,
    2,
  ]);

  locate.mockRejectedValueOnce(new Failure('CloudError', 'down'));
  expect((await after(6)).hostname).toBe('old.example.com');
  expect(log).toHaveBeenCalledExactlyOnceWith('warn', expect.any(String), { reason: 'CloudError', cause: 'down' });
  locate.mockResolvedValue({ server: 'https://new.example.com' });
  expect((await after(6)).hostname).toBe('new.example.com');
});

test('a function that was not told its cluster says which variable is missing', async () => {
  vi.stubEnv('KEYFERRY_CLUSTER', '');
  const access = { locate: async () => ({}), token: async () => '', readSecret: async () => '' };
  await expect(cloudConnection(access, () => {})()).rejects.toThrow('KEYFERRY_CLUSTER is not set');
});
