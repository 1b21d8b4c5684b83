import type { KubeObject } from '@keelson/client';
import type { Objects } from '../world.js';

/** For each object, its values by path, in words that are the same in every run where they can be. */
export type EndState = ReadonlyMap<string, ReadonlyMap<string, string>>;

const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;
/** The server's own choices, and its count of the writes that it took to get here. */
const BY_CHANCE =
  /^metadata\.(resourceVersion|generation|uid|name)$|^spec\.clusterIP|\.(nodePort|healthCheckNodePort)$/;
const MAX_SHOWN = 60;

export function endStateOf(objects: Objects, outside: unknown): EndState {
  const names = new Map([...objects].map(([id, { object }]) => [object.metadata.uid, id]));
  const state = [...objects].map(([id, { resource, object }]): [string, Map<string, string>] => {
    const isSecret = resource.kind === 'Secret';
    const values = [...leavesOf(object, '')].filter(([path]) => !BY_CHANCE.test(path));
    return [id, new Map(values.map(([path, value]) => [path, inStableWords(path, value, object, names, isSecret)]))];
  });
  const beyond = new Map([...leavesOf(outside, '')].map(([path, value]) => [path, JSON.stringify(value)]));
  return new Map(outside === undefined ? state : [...state, ['the outside state', beyond]]);
}

/** Conditions and finalizers come in the order in which they happened to be added. */
function* leavesOf(value: unknown, path: string): Generator<[string, unknown], void, void> {
  if (typeof value !== 'object' || value === null) return yield [path, value];
  for (const [key, inner] of Object.entries(value as Record<string, { type?: string }>)) {
    const step = path.endsWith('.conditions') ? inner?.type : path === 'metadata.finalizers' ? String(inner) : key;
    yield* leavesOf(inner, Array.isArray(value) ? `${path}[${step}]` : path ? `${path}.${key}` : key);
  }
}

function inStableWords(
  path: string,
  value: unknown,
  { metadata }: KubeObject,
  names: Map<string, string>,
  isSecret: boolean,
): string {
  if (path.endsWith('observedGeneration')) return value === metadata.generation ? 'current' : 'out of date';
  const plain = isSecret && path.startsWith('data.') ? Buffer.from(String(value), 'base64').toString() : value;
  return JSON.stringify(plain ?? null)
    .replace(UID, (uid) => (names.has(uid) ? `<the UID of ${names.get(uid)!.replace(UID, '<UID>')}>` : '<UID>'))
    .replace(TIME, '<time>');
}

/** What undisturbed runs agree on. A value or a name on which they do not is left to chance. */
export class Expectation {
  readonly #expected: EndState;
  readonly #steadyIds: ReadonlySet<string>;
  /** Kinds, as in `Secret test/`, of which some objects have another name in each run. */
  readonly #randomlyNamed: ReadonlySet<string>;
  readonly #varying = new Set<string>();
  readonly #ignored: readonly string[];

  constructor(runs: readonly EndState[], ignored: readonly string[]) {
    const ids = runs.flatMap((state) => [...state.keys()]);
    this.#steadyIds = new Set(ids.filter((id) => runs.every((state) => state.has(id))));
    this.#randomlyNamed = new Set(ids.filter((id) => !this.#steadyIds.has(id)).map(familyOf));
    this.#ignored = ignored;
    const [first, ...others] = runs.map((state) => this.#renamed(state));
    this.#expected = first!;
    for (const { id, path } of others.flatMap((other) => [...differences(first!, other)]))
      this.#varying.add(`${id} ${path}`);
  }

  /** In plain words. */
  differencesOf(state: EndState): string[] {
    const isIgnored = (id: string, path: string) =>
      this.#ignored.some((prefix) => [path, `${id.split(' ')[0]}.${path}`].some((whole) => whole.startsWith(prefix)));
    return [...differences(this.#expected, this.#renamed(state))]
      .filter(({ id, path }) => !this.#varying.has(`${id} ${path}`) && !isIgnored(id, path))
      .map(({ id, path, expected, actual }) => {
        if (path === WHOLE) return actual ? `${id} is left over` : `${id} is missing`;
        return `${id} has ${shown(actual)}${path && ` at ${path}`}, and not ${shown(expected)}`;
      });
  }

  /** Objects with random names are numbered, in the order of their contents. */
  #renamed(state: EndState): EndState {
    const isRandom = (id: string) => !this.#steadyIds.has(id) && this.#randomlyNamed.has(familyOf(id));
    const contentOf = (values: ReadonlyMap<string, string>) => [...values].sort().join();
    const random = [...state]
      .filter(([id]) => isRandom(id))
      .sort(([, a], [, b]) => contentOf(a).localeCompare(contentOf(b)));
    const counts = new Map<string, number>();
    const numbered = random.map(([id, values]) => {
      const family = familyOf(id);
      counts.set(family, (counts.get(family) ?? 0) + 1);
      return [`${family}<random name ${counts.get(family)}>`, values] as const;
    });
    return new Map([...[...state].filter(([id]) => !isRandom(id)), ...numbered]);
  }
}

/** The path of a difference that is about a whole object. */
const WHOLE = '<object>';
const familyOf = (id: string) => id.replace(/[^/ ]*$/, '');
const shown = (value = 'nothing') => (value.length > MAX_SHOWN ? `${value.slice(0, MAX_SHOWN)}…` : value);

function* differences(expected: EndState, actual: EndState) {
  for (const id of new Set([...expected.keys(), ...actual.keys()])) {
    const [a, b] = [expected.get(id), actual.get(id)];
    if (!a || !b) yield { id, path: WHOLE, expected: a && 'present', actual: b && 'present' };
    else {
      for (const path of new Set([...a.keys(), ...b.keys()])) {
        if (a.get(path) !== b.get(path)) yield { id, path, expected: a.get(path), actual: b.get(path) };
      }
    }
  }
}
