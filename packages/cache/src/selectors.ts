import type { KubeObject, LabelSelector } from '@keelson/client';
import { formatLabelSelector } from '@keelson/client/internal';

export type Matcher = (object: KubeObject) => boolean;

const KEY = String.raw`([-\w./]+)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const COMPARES = new RegExp(String.raw`^${KEY}\s*(==?|!=|[<>])\s*([-\w.]*)$`);
const IN_SET = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([-\w.,\s]*)\)$`);
const FIELD_TERM = /^\s*([^=!\s]+)\s*(==?|!=)(.*)$/s;

/** Judges labels as the server does, so that the reply to a write can be placed without asking it. */
export function labelMatcher(selector: LabelSelector | undefined): Matcher {
  const text = formatLabelSelector(selector).trim();
  const tests = (text ? text.split(/,(?![^(]*\))/) : []).map((term) => parseLabelTerm(term.trim(), text));
  return ({ metadata: { labels = {} } }) =>
    tests.every(([key, test]) => test(Object.hasOwn(labels, key) ? labels[key] : undefined));
}

function parseLabelTerm(term: string, selector: string): [key: string, test: (value?: string) => boolean] {
  const exists = EXISTS.exec(term);
  if (exists) return [exists[2]!, (value) => (value === undefined) === (exists[1] === '!')];

  const [, key, operator, operand = ''] = COMPARES.exec(term) ?? IN_SET.exec(term) ?? [];
  if (!key) throw new TypeError(`labelSelector ${JSON.stringify(selector)} is not valid at ${JSON.stringify(term)}`);
  if (operator === '<') return [key, (value) => toInteger(value) < Number(operand)];
  if (operator === '>') return [key, (value) => toInteger(value) > Number(operand)];
  const values: (string | undefined)[] = operand.split(',').map((value) => value.trim());
  const wanted = operator !== '!=' && operator !== 'notin';
  return [key, (value) => values.includes(value) === wanted];
}

function toInteger(value = ''): number {
  return /^\d+$/.test(value) ? Number(value) : NaN;
}

/** The same for fields. Gives no answer unless the object has a plain value at that path. */
export function fieldMatcher(selector = ''): (object: KubeObject) => boolean | undefined {
  const tests = (selector.match(/(?:\\.|[^,])+/gs) ?? []).map((term) => {
    const [, path, operator, escaped = ''] = FIELD_TERM.exec(term) ?? [];
    if (!path) throw new TypeError(`fieldSelector ${JSON.stringify(selector)} is not valid at ${JSON.stringify(term)}`);
    const [fields, operand] = [path.split('.'), escaped.replace(/\\(.)/gs, '$1')];
    return (object: KubeObject) => {
      const value = fields.reduce<unknown>((parent, field) => (parent as Record<string, unknown>)?.[field], object);
      // The server gives a missing field its zero value, and has fields that are no path, such as a Job's `status.successful`.
      if (value === undefined || typeof value === 'object') return undefined;
      return (String(value) === operand) === (operator !== '!=');
    };
  });
  return (object) => {
    const answers = tests.map((test) => test(object));
    return answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
  };
}
