/** As in the spec of a Deployment. */
interface SelectorObject {
  readonly matchLabels?: Readonly<Record<string, string>>;
  readonly matchExpressions?: readonly {
    readonly key: string;
    readonly operator: string;
    readonly values?: readonly string[];
  }[];
}

/** Labels that must all match, a selector as kubectl takes it (`'tier in (web,api),!canary'`), or one as objects hold it. */
export type LabelSelector = string | Readonly<Record<string, string>> | SelectorObject;

export function formatLabelSelector(selector: LabelSelector = ''): string {
  if (typeof selector === 'string') return selector;
  const isPart = ([key, value]: [string, unknown]) =>
    ['matchLabels', 'matchExpressions'].includes(key) && typeof value !== 'string';
  const { matchLabels, matchExpressions }: SelectorObject = Object.entries(selector).every(isPart)
    ? (selector as SelectorObject)
    : { matchLabels: selector as Record<string, string> };
  const labels = Object.entries(matchLabels ?? {}).map(([key, value]) => `${checkedKey(key, [value])}=${value}`);
  return [...labels, ...(matchExpressions ?? []).map(formatExpression)].sort().join(',');
}

function formatExpression({
  key,
  operator,
  values = [],
}: NonNullable<SelectorObject['matchExpressions']>[number]): string {
  checkedKey(key, values);
  if ((operator === 'In' || operator === 'NotIn') && values.length > 0)
    return `${key} ${operator.toLowerCase()} (${values.toSorted().join(',')})`;
  if ((operator === 'Exists' || operator === 'DoesNotExist') && values.length === 0)
    return operator === 'Exists' ? key : `!${key}`;
  throw new TypeError(`the expression on "${key}" must be In or NotIn with values, or Exists or DoesNotExist without`);
}

/** Selectors have no escapes, so anything but a valid label could add a term of its own. */
function checkedKey(key: string, values: readonly unknown[]): string {
  const isValue = (value: unknown) => typeof value === 'string' && /^[-\w.]*$/.test(value);
  if (typeof key === 'string' && /^[-\w./]+$/.test(key) && values.every(isValue)) return key;
  throw new TypeError(
    `${JSON.stringify(key)}: ${values.map((value) => JSON.stringify(value)).join(', ')} is not a valid label`,
  );
}

/** The field selector for one object. */
export function nameSelector(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}
