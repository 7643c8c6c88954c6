import { expect, test } from 'vitest';
import { fromMessage, toMessages } from '../../shared/wire/queue-messages.ts';

test("items with the longest names fit Azure's 64 KiB, and come back whole", () => {
  const items = Array.from({ length: 250 }, (_, index) => ({
    object: {
      apiVersion: 'msi-acrpull.microsoft.com/v1beta1',
      kind: 'AzureAppConfigurationProvider',
      namespace: 'n'.repeat(63),
      name: String(index).padEnd(253, 'x'),
    },
    due: false,
  }));
  const messages = toMessages(items);
  expect(Math.max(...messages.map((text) => btoa(text).length))).toBeLessThan(65_536);
  expect(messages.flatMap((text) => fromMessage(JSON.parse(text)))).toEqual(items);
});
