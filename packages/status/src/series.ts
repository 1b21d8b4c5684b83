import { checkOptions, option, type Series } from '@keelson/lifecycle/internal';

const isLabel = ([name, value]: [string, unknown]) => /^(?!__)[a-zA-Z_]\w*$/.test(name) && typeof value === 'string';
const ascends = (bounds: readonly number[]) =>
  bounds.every((bound, index) => Number.isFinite(bound) && bound > (bounds[index - 1] ?? -Infinity));

const COMMON = {
  name: option.required(
    option.rule(
      'letters, digits, _ and :, and not begin with a digit',
      (name) => typeof name === 'string' && /^[a-zA-Z_:][\w:]*$/.test(name),
    ),
  ),
  help: option.required(option.text),
  labels: option.object,
};
const RULES = {
  counter: COMMON,
  gauge: { ...COMMON, combine: option.oneOf('sum', 'max') },
  histogram: {
    ...COMMON,
    buckets: option.required(
      option.rule('finite numbers in rising order', (bounds) => Array.isArray(bounds) && ascends(bounds)),
    ),
  },
};

/** Refuses what would spoil a whole scrape. Returns what all series of its name must agree on, in words. */
export function checkSeries(
  type: keyof typeof RULES,
  series: Series & { readonly buckets?: readonly number[] },
): string {
  checkOptions(`${type} "${series?.name}"`, series, RULES[type]);
  const { name, labels = {}, buckets } = series;
  const bad = Object.entries(labels).find((label) => !isLabel(label) || (buckets && label[0] === 'le'));
  if (bad)
    throw new TypeError(`${type} "${name}": label "${bad[0]}" needs a valid, unreserved name and a string value`);
  const labelNames = Object.keys(labels).sort().join(', ');
  return `a ${type} with labels {${labelNames}}${buckets ? ` and buckets [${buckets.join(', ')}]` : ''}`;
}
