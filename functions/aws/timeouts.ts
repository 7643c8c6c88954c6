import { SECOND_MS } from '../../shared/base/time.ts';

/** The SDK's clients wait for ever by default, and a subnet without a route out would end in a bare Lambda timeout. */
export const TIMEOUTS = { requestHandler: { connectionTimeout: 3 * SECOND_MS, socketTimeout: 5 * SECOND_MS } };
