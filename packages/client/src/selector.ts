/** Labels that must all match, or a selector as kubectl takes it: `'tier in (web,api),!canary'`. */
export type LabelSelector = string | Readonly<Record<string, string>>;

export function formatLabelSelector(selector: LabelSelector = ''): string {
  if (typeof selector === 'string') return selector;
  return Object.entries(selector)
    .map(([key, value]) => {
      // Selectors have no escapes, so anything else could add a term of its own.
      if (!/^[-\w./]+$/.test(key) || typeof value !== 'string' || !/^[-\w.]*$/.test(value)) {
        throw new TypeError(`${JSON.stringify(key)}: ${JSON.stringify(value)} is not a valid label`);
      }
      return `${key}=${value}`;
    })
    .sort()
    .join(',');
}

/** The field selector for one object. */
export function nameSelector(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}
