const fail = () => {
  throw new Error('a getter threw');
};
const withGetter = (key, get) => Object.defineProperty(new Error('boom'), key, { get });
const endless = () => withGetter('cause', endless);

function revoked() {
  const { proxy, revoke } = Proxy.revocable(new Error('boom'), {});
  revoke();
  return proxy;
}

function cyclic() {
  const error = new AggregateError([], 'boom');
  error.cause = new Error('inner', { cause: error });
  error.errors.push(error, error.cause);
  return error;
}

function readableOnce() {
  let reads = 0;
  return withGetter('message', () => (reads++ === 0 ? 'boom' : fail()));
}

/** Makers of values that break careless error handling. Test runners choke on the values themselves. */
export const AWKWARD = Object.entries({
  undefined: () => undefined,
  null: () => null,
  'a symbol': () => Symbol('boom'),
  'a bigint': () => 1n,
  'an object without a prototype': () => Object.create(null),
  'an object that cannot be inspected': () => ({ [Symbol.for('nodejs.util.inspect.custom')]: fail }),
  'a null message': () => Object.assign(new Error(), { message: null }),
  'a symbol for a name': () => Object.assign(new Error('boom'), { name: Symbol('name') }),
  'a frozen error': () => Object.freeze(Object.assign(new Error(), { message: Object.create(null) })),
  ...Object.fromEntries(
    ['message', 'name', 'stack', 'cause', 'reason', 'code'].map((key) => [
      `a ${key} that throws`,
      () => withGetter(key, fail),
    ]),
  ),
  'a message that can be read once': readableOnce,
  'a revoked proxy': revoked,
  'a proxy that throws': () => new Proxy(new Error('boom'), { get: fail }),
  'a revoked cause': () => new Error('boom', { cause: revoked() }),
  'a revoked prototype': () => Object.setPrototypeOf(new Error('boom'), revoked()),
  'a huge message': () => new Error('x'.repeat(2 ** 23)),
  'a huge string': () => 'x'.repeat(2 ** 23),
  'a cycle': cyclic,
  'endless causes': endless,
  'awkward inner errors': () => new AggregateError([revoked(), null, withGetter('message', fail)]),
  'inner errors that are no array': () => Object.assign(new AggregateError([]), { errors: null }),
});

export function parseError(input = 'hunter2') {
  try {
    JSON.parse(input);
  } catch (error) {
    return error;
  }
}

/** Makers of values that quote the password "hunter2". */
export const QUOTING = Object.entries({
  'a SyntaxError': () => parseError(),
  'a cause': () => new Error('bad config', { cause: parseError() }),
  'a repeated message': () => new Error(`bad config: ${parseError().message}`),
  'a cause that is text': () => new Error('bad config', { cause: String(parseError()) }),
  'an inner error': () => new AggregateError([new Error('bad config', { cause: parseError() })]),
});

/** The same, where the value itself cannot be redacted. */
export const QUOTING_FOR_GOOD = Object.entries({
  'a frozen error': () => Object.freeze(parseError()),
  'a string': () => parseError().stack,
  'a plain object': () => ({ error: parseError() }),
});
