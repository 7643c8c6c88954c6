import { awsStack } from '../aws/stack.js';
import { readRequest, Refusal } from './request.js';

/** The provider's name for every cloud but AWS. */
export const TOFU_PROVIDER = 'opentofu';

/**
 * The part of serverless.yml that depends on the cloud.
 * @param {import('./request.js').Options} options
 * @param {import('./request.js').StageParameters} byStage
 * @returns {object}
 */
export function stackFor(options, byStage) {
  try {
    const request = readRequest(options, byStage);
    if (request.cloud === 'aws') return awsStack(request);
  } catch (error) {
    // Here it would be printed with a stack trace. The plugin meets it again, and says it plainly.
    if (!(error instanceof Refusal)) throw error;
  }
  return { provider: { name: TOFU_PROVIDER } };
}
