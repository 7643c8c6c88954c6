import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';

/**
 * The chart's values, from the stack's output.
 * @param {any} provider serverless' own, for its credentials and the stack's name
 * @returns {Promise<any>} undefined if the stack has no such output yet
 */
export async function deployedValues(provider) {
  const client = new CloudFormationClient(await provider.getAwsSdkV3Config());
  const { Stacks: [stack] = [] } = await client.send(
    new DescribeStacksCommand({ StackName: provider.naming.getStackName() }),
  );
  const text = stack?.Outputs?.find(({ OutputKey }) => OutputKey === 'ChartValues')?.OutputValue;
  return text && JSON.parse(text);
}
