import type { Series } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Instrument, Labels } from './instruments.js';

/** Every series of one name. */
export interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  /** What all its series must agree on, in words. */
  readonly shape: string;
  readonly series: Map<string, Instrument>;
}

export type Declaration = Series & { readonly buckets?: readonly number[] };

const isLabel = ([name, value]: [string, unknown]) => /^(?!__)[a-zA-Z_]\w*$/.test(name) && typeof value === 'string';
const ascends = (bounds: readonly number[]) =>
  bounds.every((bound, index) => Number.isFinite(bound) && bound > (bounds[index - 1] ?? -Infinity));

const SERIES_RULES = {
  name: option.required(
    option.rule(
      'letters, digits, _ and :, and not begin with a digit',
      (name) => typeof name === 'string' && /^[a-zA-Z_:][\w:]*$/.test(name),
    ),
  ),
  help: option.required(option.text),
  labels: option.object,
};
const HISTOGRAM_RULES = {
  ...SERIES_RULES,
  buckets: option.required(
    option.rule('finite numbers in rising order', (bounds) => Array.isArray(bounds) && ascends(bounds)),
  ),
};

/** Finds or starts the family of a series, and the key within it. Refuses what would spoil a whole scrape. */
export function placeSeries(
  families: Map<string, Family>,
  type: Family['type'],
  declaration: Declaration,
): { family: Family; key: string; labels: Labels } {
  checkOptions(`${type} "${declaration?.name}"`, declaration, type === 'histogram' ? HISTOGRAM_RULES : SERIES_RULES);
  const { name, help, buckets } = declaration;
  const labels = { ...declaration.labels };
  const bad = Object.entries(labels).find((label) => !isLabel(label) || (buckets && label[0] === 'le'));
  if (bad)
    throw new TypeError(`${type} "${name}": label "${bad[0]}" needs a valid, unreserved name and a string value`);

  const labelNames = Object.keys(labels).sort();
  const shape = `a ${type} with labels {${labelNames.join(', ')}}${buckets ? ` and buckets [${buckets.join(', ')}]` : ''}`;
  const family = families.get(name) ?? { name, help, type, shape, series: new Map() };
  if (family.shape !== shape) throw new Error(`metric "${name}" is already ${family.shape}, so it cannot be ${shape}`);
  families.set(name, family);
  return { family, key: JSON.stringify(labelNames.map((label) => labels[label])), labels };
}
