import { sdkFailure } from '../identity/sdk-failure.ts';

export const queueFailure = sdkFailure(
  'CloudError',
  'The queue did not take what the tick left over',
  "Check that it exists, and keyferry's role.",
);
