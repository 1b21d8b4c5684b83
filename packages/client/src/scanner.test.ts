import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { InvalidReplyError } from './errors.js';
import { Scanner } from './scanner.js';

const RUNS = { numRuns: 400 };
const lookAlike = fc.constantFrom('metadata', 'managedFields', 'items', 'object', 'metadata"', '"items":[', 'item');
const awkward = fc.constantFrom(...'"\\{}[],: \n\u0000é€😀\u2028a', '\\"', '"managedFields":[');
const text = fc.oneof(
  lookAlike,
  fc.string({ unit: awkward, maxLength: 6 }),
  fc.string({ unit: 'binary', maxLength: 3 }),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(text, tie('value'), { maxKeys: 3 }),
  ),
}));

/** The given members among random others, in any order. */
const objectWith = (members) =>
  fc
    .tuple(fc.dictionary(text, value, { maxKeys: 2 }), members)
    .map(([others, own]) => Object.entries({ ...others, ...own }))
    .chain((entries) => fc.shuffledSubarray(entries, { minLength: entries.length }))
    .map(Object.fromEntries);
const metadata = objectWith(fc.record({ managedFields: fc.array(value, { maxLength: 2 }) }, { requiredKeys: [] }));
const object = objectWith(fc.record({ metadata }));
const list = objectWith(fc.record({ metadata, items: fc.array(object, { maxLength: 4 }) }));
const events = fc.array(objectWith(fc.record({ type: text, object })), { maxLength: 4 });
const indent = fc.constantFrom('', '  ', '\t', '\r\n');
const chunkSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 400 })), {
  minLength: 1,
});

const byte = fc.oneof(fc.constantFrom(...Buffer.from('"\\{}[],: 0\n')), fc.nat(255));
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 2 })), { minLength: 1, maxLength: 3 });

function corrupt(input, changes) {
  const bytes = [...Buffer.from(input)];
  for (const [at, removed, added] of changes) bytes.splice(at % bytes.length, removed, ...added);
  return Buffer.from(bytes);
}

/** What `read` returns, or nothing if it refuses its input in the proper way. */
function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    expect(error).toBeInstanceOf(InvalidReplyError);
  }
}

function parseOrNothing(bytes) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

function scan(scanner, input, sizes = [Infinity]) {
  const bytes = Buffer.from(input);
  const items = [];
  for (let start = 0, turn = 0; start < bytes.length; turn++) {
    scanner.append([bytes.subarray(start, (start += sizes[turn % sizes.length]))]);
    for (let item; (item = scanner.next());) items.push(item);
  }
  return items;
}

function stripped(item) {
  if (Array.isArray(item.metadata?.managedFields)) delete item.metadata.managedFields;
  return item;
}

/** `toEqual` would pass over a field named `__proto__`, and the order of fields. */
const expectSame = (actual, expected) => expect(JSON.stringify(actual)).toBe(JSON.stringify(expected));

describe('against JSON.parse', () => {
  it('splits any list, cut anywhere, page after page', () => {
    const property = fc.property(list, indent, chunkSizes, fc.boolean(), (given, space, sizes, keep) => {
      const input = JSON.stringify(given, null, space);
      const expected = JSON.parse(input);
      const scanner = new Scanner('list', keep);
      for (let page = 0; page < 2; page++) {
        expectSame(scan(scanner, input, sizes), keep ? expected.items : expected.items.map(stripped));
        expect(scanner.unfinished).toBe(false);
        expectSame(scanner.envelope(), { ...expected, items: [] });
      }
    });
    fc.assert(property, RUNS);
  });

  it('splits any watch, cut anywhere', () => {
    const separator = fc.constantFrom('\n', '\r\n', '');
    const property = fc.property(
      events,
      indent,
      separator,
      chunkSizes,
      fc.boolean(),
      (given, space, end, sizes, keep) => {
        const lines = given.map((event) => JSON.stringify(event, null, space) + end);
        const expected = lines.map((line) => JSON.parse(line));
        if (!keep) expected.forEach((event) => stripped(event.object));
        expectSame(scan(new Scanner('watch', keep), lines.join(''), sizes), expected);
      },
    );
    fc.assert(property, RUNS);
  });

  it('is misled by no bracket in the managed fields, wherever a line ends', () => {
    const bracketed = fc.string({
      unit: fc.constantFrom(']', '],', ']},', '}', '}}}', '[', ',', '"', '\\', ':', 'a'),
      maxLength: 4,
    });
    const { nest } = fc.letrec((tie) => ({
      nest: fc.oneof(
        { maxDepth: 5 },
        bracketed,
        fc.constant([]),
        fc.dictionary(bracketed, tie('nest'), { minKeys: 1, maxKeys: 1 }),
      ),
    }));
    const event = objectWith(fc.record({ managedFields: fc.array(nest, { maxLength: 2 }) })).map((metadata) => ({
      object: { metadata },
    }));
    const property = fc.property(
      fc.array(fc.tuple(event, fc.option(fc.nat(12), { freq: 2 })), { maxLength: 3 }),
      (given) => {
        const lines = given.map(([each, breakAt]) => {
          let closers = 0;
          const breakLine = (token) => (token.length === 1 && closers++ === breakAt ? `${token}\n` : token);
          return `${JSON.stringify(each).replace(/"(?:[^"\\]|\\.)*"|[}\]]/g, breakLine)}\n`;
        });
        const expected = lines.map((line) => ({ object: stripped(JSON.parse(line).object) }));
        expectSame(scan(new Scanner('watch', false), lines.join('')), expected);
      },
    );
    const lookAlikes = [{ 'a],': 1 }, { a: ']},' }, { a: [], b: 1 }].map((entry) => ({
      object: { metadata: { managedFields: [entry], name: 'a' } },
    }));
    const deceptive = { object: { metadata: { managedFields: [{ a: { b: { c: [] } } }], name: 'a' } } };
    fc.assert(property, {
      numRuns: 1_500,
      examples: [[[[deceptive, 3]]], ...lookAlikes.map((each) => [[[each, null]]])],
    });
  });

  it('reads one whole object, and leaves its bytes as they were', () => {
    const property = fc.property(object, indent, fc.constantFrom('\n', ''), (given, space, end) => {
      const input = JSON.stringify(given, null, space) + end;
      const bytes = Buffer.from(input);
      expectSame(Scanner.parseOne(bytes), stripped(JSON.parse(input)));
      expect(bytes.toString()).toBe(input);
    });
    fc.assert(property, RUNS);
  });

  it('never takes the start of a list for all of it', () => {
    const property = fc.property(list, fc.nat(), chunkSizes, (given, cut, sizes) => {
      const bytes = Buffer.from(JSON.stringify(given));
      const scanner = new Scanner('list', true);
      const items = scan(scanner, bytes.subarray(0, 1 + (cut % (bytes.length - 1))), sizes);
      expect(scanner.unfinished).toBe(true);
      expectSame(items, given.items.slice(0, items.length));
    });
    fc.assert(property, RUNS);
  });

  it('accepts a corrupted list only if JSON.parse does, and then reads the same', () => {
    const property = fc.property(list, edits, chunkSizes, (given, changes, sizes) => {
      const bytes = corrupt(JSON.stringify(given), changes);
      const read = (scanner, cuts) =>
        unlessRefused(() => {
          const items = scan(scanner, bytes, cuts);
          return scanner.unfinished ? undefined : { items, envelope: scanner.envelope() };
        });
      // What is cut out is never parsed, so there the outcome need only be the same for any chunks.
      expectSame(read(new Scanner('list', false), sizes), read(new Scanner('list', false)));
      const result = read(new Scanner('list', true), sizes);
      if (!result) return;
      const { items, envelope } = result;
      expectSame(items.length > 0 ? { ...envelope, items } : envelope, JSON.parse(bytes.toString()));
    });
    fc.assert(property, { numRuns: 1_500 });
  });

  it('reads a corrupted event or object as JSON.parse does, and refuses it otherwise', () => {
    const property = fc.property(object, edits, chunkSizes, (given, changes, sizes) => {
      const bytes = corrupt(`${JSON.stringify(given)}\n`, changes);
      const event = Buffer.concat([Buffer.from('{"object":'), bytes.subarray(0, -1), Buffer.from('}\n')]);
      const read = (keep) =>
        unlessRefused(() => {
          const scanner = new Scanner('watch', keep);
          const items = scan(scanner, event, sizes);
          return scanner.unfinished || items.length !== 1 ? undefined : items[0];
        });
      const [whole, wholeEvent] = [bytes, event].map(parseOrNothing);
      const one = unlessRefused(() => Scanner.parseOne(bytes));
      expectSame(read(true), wholeEvent);
      // What is cut out is never parsed, so a fault there may pass.
      const lean = read(false);
      if (wholeEvent?.object) expectSame(lean, { ...wholeEvent, object: stripped(wholeEvent.object) });
      if (whole?.constructor === Object) expectSame(one, stripped(whole));
    });
    fc.assert(property, { numRuns: 1_500 });
  });
});

it('carries an item that is larger than its buffer', () => {
  const item = { metadata: { managedFields: ['\\'.repeat(50_000)], name: 'a' }, data: '😀"'.repeat(50_000) };
  const input = JSON.stringify({ items: [item, item] });
  expectSame(scan(new Scanner('list', false), input, [4_099]), JSON.parse(input).items.map(stripped));
});

it.each(['<html>', '[{}]', '{"items":[1]}', '{"items":[{},]}', '{"items":[,{}]}', '{"items":[{}{}]}'])(
  'refuses %s at once',
  (input) => expect(() => scan(new Scanner('list', false), input)).toThrow('the reply is not JSON'),
);

it.each(['', '[]', '{', '{}{}', '{}{', '{} x', '{"metadata":{"managedFields":[]}\n'])(
  'refuses %j as one object',
  (input) => {
    expect(() => Scanner.parseOne(Buffer.from(input))).toThrow('the reply is not JSON');
  },
);

it('refuses an item over the limit before its end, but not a list of smaller ones', () => {
  const small = { data: 'x'.repeat(900) };
  expect(scan(new Scanner('list', false, 1_024), JSON.stringify({ items: Array(50).fill(small) }), [100])).toHaveLength(
    50,
  );
  expect(() => scan(new Scanner('watch', false, 1_024), `{"data":"${'x'.repeat(1_024)}`)).toThrow('over the limit');
});
