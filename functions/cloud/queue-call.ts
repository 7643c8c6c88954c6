import { sdkCall } from '../identity/sdk-call.ts';

export const queueCall = sdkCall(
  'CloudError',
  'The queue did not take what the tick left over',
  "Check that it exists, and keyferry's role.",
);
