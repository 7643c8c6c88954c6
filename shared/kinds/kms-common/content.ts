import type { Content, Values } from '../../engine/effects.ts';

export interface TemplateSpec {
  data?: Record<string, string>;
  includeAllSecrets?: boolean;
}

/** What a `template` block makes of the values. Without one they pass as they are. */
export function contentOf(
  values: Values,
  template: TemplateSpec | undefined,
  pathOf: (key: string) => string,
): Content {
  if (!template) return { data: values };
  const struct = {
    type: 'model.SecretTemplateOptions',
    fields: (key: string | undefined, value: Buffer) => ({
      Value: value,
      SecretPath: key === undefined ? '' : pathOf(key),
    }),
  };
  return {
    data: template.includeAllSecrets ? values : new Map(),
    templates: template.data && { byKey: template.data, dot: { values, struct } },
  };
}
