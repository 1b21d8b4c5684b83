import { stripVTControlCharacters } from 'node:util';
import { expect, it } from 'vitest';
import { failure } from '../test/reports.js';
import { createLogger } from './index.js';

function capture(destination = {}, options = {}) {
  const written = [];
  const log = createLogger({
    name: 'app',
    destination: { write: (line) => written.push(line), ...destination },
    ...options,
  });
  return { log, written };
}
const plainTerminal = { isTTY: true, hasColors: () => false };

it('writes JSON lines from its level up', () => {
  const { log, written } = capture();
  log.debug('hidden');
  log.child({ component: 'dns' }).info({ count: 2 }, 'synced 100%s');
  expect(written.map((line) => JSON.parse(line))).toEqual([
    {
      level: 'info',
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      name: 'app',
      component: 'dns',
      count: 2,
      msg: 'synced 100%s',
    },
  ]);
  expect(() => createLogger({ level: 'loud' })).toThrow("level must be 'debug' or");
});

it('logs errors with their causes and without their other properties', () => {
  const { log, written } = capture();
  const cause = Object.assign(new Error('refused'), { code: 'ECONNREFUSED', request: { token: 'hunter2' } });
  const err = Object.assign(failure('cannot list', 'Unreachable', cause), { headers: 'hunter2' });
  cause.cause = err;
  log.error({ err, other: err }, 'failed');
  log.error(err, 'failed');
  log.child({ err }).error('failed');
  expect(written.join('')).not.toContain('hunter2');
  expect(JSON.parse(written[0]).err).toEqual({
    type: 'Error',
    message: 'cannot list',
    reason: 'Unreachable',
    stack: err.stack,
    cause: { type: 'Error', message: 'refused', code: 'ECONNREFUSED', stack: cause.stack },
  });
});

it('writes short lines to a terminal, coloured if it has colours', () => {
  for (const colour of [true, false]) {
    const { log, written } = capture({ isTTY: true, hasColors: () => colour });
    log.warn(
      { key: 'a/b', note: 'two words', err: failure('cannot list', 'Forbidden', new Error('no role')) },
      'dns is retrying',
    );
    const plain = stripVTControlCharacters(written[0]);
    expect(plain !== written[0]).toBe(colour);
    expect(plain.replace(/^\d\d:\d\d:\d\d\.\d{3} /, '')).toBe(
      'WARN  dns is retrying key=a/b note="two words"\n    Forbidden: cannot list\n    caused by Error: no role\n',
    );
  }
});

it('shows a terminal where a bug was thrown', () => {
  const { log, written } = capture(plainTerminal);
  log.error({ err: new TypeError('x is not a function') }, 'failed');
  expect(written[0]).toMatch(/TypeError: x is not a function\n {6}at .*logger\.test\.ts/);
});

it.each([
  ['JSON', {}, 1],
  ['a terminal', plainTerminal, 2],
])('lets no text forge a line in %s', (_, destination, lineCount) => {
  const { log, written } = capture(destination);
  const text = 'a\nERROR forged\r\x1b[2J\x9b2J\x85\u2028\u202e';
  log.info({ [text]: text, nested: { text }, err: new Error(text) }, text);
  expect(written[0].match(/[\p{Cc}\u2028\u202e]/gu)).toEqual(Array(lineCount).fill('\n'));
  if (!destination.isTTY) expect(JSON.parse(written[0])).toMatchObject({ msg: text, [text]: text });
});
