import domain from 'node:domain';

/**
 * The framework runs each request in a domain of its own, and once one exists Node tracks every promise: a large
 * tick then takes three times as long. Our handlers catch their own errors, and the framework still has the rest.
 */
export function runWithoutDomains(): void {
  const plain = { on: (): void => {}, run: (work: () => void): void => work() };
  Object.assign(domain, { create: () => plain });
}
