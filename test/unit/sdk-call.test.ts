import { afterEach, expect, test, vi } from 'vitest';
import { sdkCall } from '../../functions/identity/sdk-call.ts';

const call = sdkCall('NoIdentity', 'No token', 'Attach one.');

afterEach(() => void vi.useRealTimers());

test("of an SDK's error only the codes are kept", async () => {
  const error = Object.assign(new Error('AADSTS700213: assertion planted-token, trace 4711'), {
    name: 'AuthError',
    code: 'a planted code',
    statusCode: 401,
  });
  await expect(call(Promise.reject(error))).rejects.toMatchObject({
    message: 'No token (AuthError 401 AADSTS700213). Attach one.',
  });
});

test('an SDK that never answers is given up on', async () => {
  vi.useFakeTimers();
  const outcome = call(new Promise(() => {})).catch((error) => error.message);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(await outcome).toBe('No token (no answer within 15 s). Attach one.');
});
