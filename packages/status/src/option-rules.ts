import { option, type OptionRule } from '@keelson/lifecycle/internal';

/** Tells apart objects that are easily mixed up, such as a status and its reporter. */
export function withMethod(expected: string, method: string): OptionRule {
  return option.rule(expected, (value) => typeof (value as Record<string, unknown> | null)?.[method] === 'function');
}

export const statusRule = withMethod('the result of createStatus()', 'snapshot');
