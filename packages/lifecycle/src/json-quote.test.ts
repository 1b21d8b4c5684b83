import { inspect } from 'node:util';
import { expect, it } from 'vitest';
import { parseError, QUOTING, QUOTING_FOR_GOOD } from '../test/thrown.js';
import { createService } from './index.js';
import { describeError, toError, truncate } from './internal.js';

const CUT = 'Unexpected token: the text (withheld) is not valid JSON';

it.each([
  'hunter2',
  'hunter2'.repeat(9),
  `{"${'a'.repeat(30)}": hunter2}`,
  `{"${'a'.repeat(30)}": hunter2, "${'b'.repeat(30)}": 1}`,
  'hunter2\n"two"\n\'lines\'',
  'x" is not valid JSON',
  "'hunter2'",
  '🔑 hunter2',
])('cuts the quotation of %j, and the token', (input) => {
  const error = parseError(input);
  expect(toError(error)).toBe(error);
  expect(error.message.slice(0, CUT.length)).toBe(CUT);
  expect(inspect(error)).not.toContain('hunter2');
  expect(error.stack).toContain('at JSON.parse');
});

it('cuts a quotation that has been escaped or truncated', () => {
  const { message } = parseError('hunter2\0\0\0\0\0\0\0\0\0\0');
  expect(describeError(JSON.stringify(message))).toBe(`"${CUT}"`);
  expect(describeError(truncate(message, 30))).toBe(CUT);
});

it('leaves alone the messages that quote nothing', () => {
  for (const input of ['', '{"a":1,}']) expect(describeError(parseError(input))).toBe(parseError(input).message);
  expect(describeError(new SyntaxError("Unexpected token '}'"))).toBe("Unexpected token '}'");
});

it.each([...QUOTING, ...QUOTING_FOR_GOOD])('describes %s without the quotation', (_, make) => {
  expect(describeError(make())).toContain(CUT);
  expect(toError(make()).message + toError(make()).stack).not.toContain('hunter2');
});

it.each(QUOTING)('leaves no quotation for Node to print when %s fails a start', async (_, make) => {
  const service = createService({ name: 'app', start: () => Promise.reject(make()), async stop() {} });
  const printed = inspect(await service.start().catch((error) => error), { depth: null });
  expect(printed).toContain(CUT);
  expect(printed).not.toContain('hunter2');
});
