import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    // Those in test/deploy need heavy tools, and are run by `npm run test:deploy`.
    include: [mode === 'deploy' ? 'test/deploy/*.test.ts' : 'test/!(deploy)/**/*.test.ts'],
    // Most files start a control plane of their own.
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 25 } },
  },
}));
