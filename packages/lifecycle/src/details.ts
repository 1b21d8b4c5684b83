import { cutJsonQuotes } from './json-quote.js';
import { checkOptions, option } from './options.js';
import type { ComponentDetails } from './reporter.js';
import { refusePromise } from './thrown.js';

const isObject = (value: unknown) => typeof value === 'object' && value !== null;
const entries = option.rule('an array of objects', (value) => Array.isArray(value) && value.every(isObject));
const redacted = (_: string, value: unknown) => (typeof value === 'string' ? cutJsonQuotes(value) : value);

/** Calls a component's `details()`, and returns a copy as plain JSON. Whatever is wrong with them throws here, and not later. */
export function readDetails(read: () => ComponentDetails): ComponentDetails {
  const details: unknown = JSON.parse(JSON.stringify(refusePromise('details()', read()) ?? {}), redacted);
  checkOptions('details()', { result: details }, { result: option.object });
  const { active, failing, namespaces, hotLoops, fights } = details as ComponentDetails;
  checkOptions(
    'details()',
    { active, failing, namespaces, hotLoops, fights },
    { active: entries, failing: entries, namespaces: entries, hotLoops: entries, fights: entries },
  );
  return details as ComponentDetails;
}
