import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';

/**
 * The chart's values, from the stack's outputs.
 * @param {any} provider serverless' own, for its credentials and the stack's name
 * @returns {Promise<any>} undefined if the stack has no function URL yet
 */
export async function deployedValues(provider) {
  const client = new CloudFormationClient(await provider.getAwsSdkV3Config());
  const { Stacks: [stack] = [] } = await client.send(
    new DescribeStacksCommand({ StackName: provider.naming.getStackName() }),
  );
  const outputs = Object.fromEntries(
    (stack?.Outputs ?? []).map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]),
  );
  const { EventsLambdaFunctionUrl: url, ClusterGroup: group, ForwarderRoleArn: roleArn = '' } = outputs;
  const subjects = group ? [{ kind: 'Group', name: group }] : [];
  const announceUrl = outputs.AnnounceLambdaFunctionUrl && new URL('announce', outputs.AnnounceLambdaFunctionUrl).href;
  return (
    url && {
      cloud: 'aws',
      function: { url, subjects, ...(announceUrl && { announceUrl }) },
      aws: { region: provider.getRegion(), roleArn },
    }
  );
}
