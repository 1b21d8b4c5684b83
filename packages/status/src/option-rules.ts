import { option, type OptionRule } from '@keelson/lifecycle/internal';

/** Tells apart objects that are easily mixed up, such as a status and its reporter. */
export function withMethod(expected: string, ...methods: string[]): OptionRule {
  const has = (value: unknown, method: string) =>
    typeof (Object(value) as Record<string, unknown>)[method] === 'function';
  return option.rule(expected, (value) => methods.every((method) => has(value, method)));
}

export const statusRule = withMethod('the result of createStatus()', 'snapshot');
