/** @type {(name: string) => object} */
export const ref = (name) => ({ Ref: name });

/** @type {(name: string, attribute?: string) => object} */
export const attribute = (name, attributeName = 'Arn') => ({ 'Fn::GetAtt': [name, attributeName] });

/**
 * Text with references in it.
 * @param {readonly string[]} texts
 * @param {(string | object)[]} parts
 * @returns {object}
 */
export function joined(texts, ...parts) {
  return { 'Fn::Join': ['', texts.flatMap((text, index) => [text, parts[index] ?? '']).filter((part) => part !== '')] };
}

export const PARTITION = ref('AWS::Partition');
export const ACCOUNT = ref('AWS::AccountId');
export const REGION = ref('AWS::Region');
