/** One request that reached the proxy. `status` and `open` change as it goes on. */
export interface RequestRecord {
  readonly method: string;
  /** With the query. */
  readonly path: string;
  readonly watch: boolean;
  /** In lower case, without `authorization`. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  /** `performance.now()` on arrival. */
  readonly at: number;
  /** What the server or an injection answered, even if the caller never saw it. */
  status?: number;
  /** Whether the caller's stream is open. */
  open: boolean;
  /** Numbers the caller's TCP connections, from 1. */
  readonly connection: number;
}

/** Chooses requests. Every field given must fit, so `{}` matches all. */
export type Match =
  | {
      /** A string matches anywhere in the path and query. */
      path?: string | RegExp;
      method?: string;
      watch?: boolean;
      /** How many requests to catch. @defaultValue Infinity */
      times?: number;
    }
  | ((request: RequestRecord) => boolean);

export function compileMatch(match: Match): { test: (request: RequestRecord) => boolean; times: number } {
  if (typeof match === 'function') return { test: match, times: Infinity };
  // A misspelt field would match every request.
  if (typeof match !== 'object' || match instanceof RegExp) {
    throw new TypeError(`a match is an object such as { path }, or a function, not ${String(match)}`);
  }
  const { path = '', method, watch, times = Infinity, ...unknown } = match;
  const [unknownField] = Object.keys(unknown);
  if (unknownField) throw new TypeError(`a match has no field "${unknownField}"`);
  if (!(times >= 1)) throw new RangeError(`times must be at least 1, not ${times}`);
  return {
    times,
    test: (request) =>
      (typeof path === 'string' ? request.path.includes(path) : request.path.search(path) >= 0) &&
      (method === undefined || request.method === method.toUpperCase()) &&
      (watch === undefined || request.watch === watch),
  };
}
