import { createRequire } from 'node:module';
import { attribute, ref } from './intrinsics.js';

/** @type {typeof import('../alarms.json')} */
const ALARMS = createRequire(import.meta.url)('../alarms.json');

/**
 * Metrics from the tick's log entry, and the alarms on them.
 * @param {import('../serverless/request.js').Request} request
 * @returns {object}
 */
export function alarmResources({ stage, parameters: { alarmTarget = '' } }) {
  const isEmail = !alarmTarget.startsWith('arn:');
  const actions = [isEmail ? ref('AlarmTopic') : alarmTarget];
  const Namespace = `keyferry/${stage}`;

  /** @type {(MetricName: string, MetricValue: string) => object} */
  const metric = (MetricName, MetricValue) => ({
    Type: 'AWS::Logs::MetricFilter',
    Properties: {
      LogGroupName: ref('TickLogGroup'),
      FilterPattern: `{ $.message = "${ALARMS.tickMessage}" }`,
      MetricTransformations: [{ MetricNamespace: Namespace, MetricName, MetricValue }],
    },
  });
  /** @type {(name: string, AlarmDescription: string, properties: object) => object} */
  const alarm = (name, AlarmDescription, properties) => ({
    Type: 'AWS::CloudWatch::Alarm',
    Properties: {
      AlarmName: `keyferry-${stage}-${name}`,
      AlarmDescription,
      AlarmActions: actions,
      OKActions: actions,
      Namespace,
      Statistic: 'Maximum',
      Period: 60,
      EvaluationPeriods: ALARMS.windowMinutes,
      ComparisonOperator: 'GreaterThanThreshold',
      TreatMissingData: 'notBreaching',
      ...properties,
    },
  });

  const onGauges = Object.entries(ALARMS.gauges).flatMap(([name, { field, above, description }]) => {
    const id = name.replace(/^./, (first) => first.toUpperCase());
    return [
      [`${id}Metric`, metric(field, `$.${field}`)],
      [
        `${id}Alarm`,
        alarm(name, description, { MetricName: field, Threshold: above, DatapointsToAlarm: ALARMS.ticksToAlarm }),
      ],
    ];
  });
  return {
    ...(isEmail && {
      AlarmTopic: {
        Type: 'AWS::SNS::Topic',
        Properties: { Subscription: [{ Protocol: 'email', Endpoint: alarmTarget }] },
      },
    }),
    ...Object.fromEntries(onGauges),
    TicksMetric: metric('ticks', '1'),
    NoTickAlarm: alarm('no-tick', ALARMS.noTick, {
      MetricName: 'ticks',
      ComparisonOperator: 'LessThanThreshold',
      Threshold: 1,
      TreatMissingData: 'breaching',
    }),
    DeadLettersAlarm: alarm('dead-letters', ALARMS.deadLetters, {
      Namespace: 'AWS/SQS',
      MetricName: 'ApproximateNumberOfMessagesVisible',
      Dimensions: [{ Name: 'QueueName', Value: attribute('DeadLetters', 'QueueName') }],
      Threshold: 0,
      DatapointsToAlarm: 1,
    }),
  };
}
