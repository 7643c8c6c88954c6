import { Failure } from '../../base/failure.ts';
import { quoteAll } from '../../base/text.ts';
import type { RemoteChange } from '../../engine/effects.ts';

/** Why one value was not pushed or deleted. */
export interface Fault {
  action: RemoteChange['action'];
  name: string;
  failure: Failure;
}

/** Some values failed, and the others were pushed. */
export class PushFailure extends Failure {
  readonly faults: Fault[];

  constructor(faults: Fault[]) {
    super(faults[0]?.failure.reason ?? '', describeFaults(faults));
    this.faults = faults;
  }
}

export function describeFaults(faults: Fault[]): string {
  const causes = [...new Map(faults.map((fault) => [fault.action + fault.failure.message, fault])).values()];
  return causes
    .map(({ action, failure: { message } }) => {
      const names = faults
        .filter((fault) => fault.action === action && fault.failure.message === message)
        .map(({ name }) => name);
      return `Could not ${action} ${quoteAll(names)}. ${message}`;
    })
    .join(' ');
}
