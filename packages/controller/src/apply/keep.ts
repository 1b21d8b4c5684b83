import { isFields, type Fields } from '../merge.js';
import type { Child } from './child.js';
import type { FieldSet } from './managed-fields.js';

type Path = string | readonly string[];

const stepsOf = (path: Path) => (typeof path === 'string' ? path.split('.') : path);

/** The child with the stored value at each of these paths. Where nothing is stored, the given value stays. */
export function withStoredValues(desired: Child, stored: object, paths: readonly Path[]): Child {
  return paths.map(stepsOf).reduce((child, steps) => {
    const value = valueAt(stored, steps, steps);
    return value === undefined ? child : (withValue(child, steps, value) as Child);
  }, desired);
}

/** The child less those of the paths that another manager has taken, which are no reason to write it. */
export function withoutTaken(desired: Child, ours: FieldSet, paths: readonly Path[]): Child {
  const isOurs = (steps: readonly string[]) =>
    steps.reduce<FieldSet | undefined>((node, step) => node?.[`f:${step}`], ours);
  const taken = paths.map(stepsOf).filter((steps) => !isOurs(steps) && valueAt(desired, steps, steps) !== undefined);
  return taken.reduce((child, steps) => withValue(child, steps, undefined) as Child, desired);
}

function valueAt(value: unknown, [step, ...rest]: readonly string[], whole: readonly string[]): unknown {
  if (step === undefined) return value;
  if (Array.isArray(value)) throw new TypeError(`apply: keep cannot lead into a list, as ${whole.join('.')} does`);
  return isFields(value) && Object.hasOwn(value, step) ? valueAt(value[step], rest, whole) : undefined;
}

function withValue(parent: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  const { [step!]: inner, ...others } = (parent ?? {}) as Fields;
  const next = rest.length > 0 ? withValue(inner, rest, value) : value;
  return next === undefined ? others : { ...others, [step!]: next };
}
