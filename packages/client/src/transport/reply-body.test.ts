import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ReplyBody } from './reply-body.js';

const KIB = 1_024;

/** A body of numbered chunks of 16 KiB, which are made only as the stream asks for them. */
function setUp(count, isWhole = true) {
  const made = [];
  const stream = new Readable({
    read() {
      const chunk = made.length < count ? Buffer.alloc(16 * KIB, made.length) : null;
      if (chunk) made.push(chunk);
      this.push(chunk);
    },
  });
  return { made, stream, body: new ReplyBody(stream, () => isWhole) };
}

it('holds back a fast sender, and hands a slow reader every byte in order, a slice per turn', async () => {
  const { made, body } = setUp(200);
  const read = [];
  for (let slice; (slice = await body.slice()).length > 0;) {
    expect(slice.length).toBeLessThanOrEqual(4);
    read.push(...slice);
    await setImmediate();
    expect(made.length - read.length).toBeLessThan(25);
  }
  expect(read.map((chunk) => chunk[0])).toEqual([...Array(200).keys()]);
});

it('lets other work run between slices that have already arrived', async () => {
  const { body } = setUp(8);
  await body.slice();
  let ran = false;
  void setImmediate().then(() => (ran = true));
  await body.slice();
  expect(ran).toBe(true);
});

/** A lingering slice of a stream that the test fills, under timers that only the test advances. */
function linger() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const stream = new Readable({ read() {} });
  return { stream, slice: new ReplyBody(stream, () => true).slice(true) };
}

it('lingers over a trickle until it has a full slice', async () => {
  const { stream, slice } = linger();
  for (let count = 0; count < 65; count++) {
    stream.push(Buffer.alloc(KIB));
    await setImmediate();
  }
  expect(await slice).toHaveLength(64);
  expect(vi.getTimerCount()).toBe(0);
});

it.each([
  ['its time is up', () => vi.runAllTimers()],
  ['the body ends', (stream) => stream.push(null)],
  ['the stream is destroyed', (stream) => stream.destroy()],
])('stops lingering when %s', async (_, interrupt) => {
  const { stream, slice } = linger();
  stream.push('a');
  await setImmediate();
  interrupt(stream);
  expect((await slice).join('')).toBe('a');
  expect(vi.getTimerCount()).toBe(0);
});

it('gives the whole body, though the stream was paused before it was asked for', async () => {
  const { made, stream, body } = setUp(100);
  await setImmediate();
  expect(stream.isPaused()).toBe(true);
  expect((await body.whole(1_600 * KIB)).equals(Buffer.concat(made))).toBe(true);
});

it('stops reading a whole body at its limit', async () => {
  const { made, body } = setUp(Infinity);
  expect(await body.whole(512 * KIB)).toBeUndefined();
  await setImmediate();
  expect(made.length).toBeLessThan(40);
});

it('throws after the last chunk of a reply that was cut short', async () => {
  const { body } = setUp(1, false);
  expect(await body.slice()).toHaveLength(1);
  await expect(body.slice()).rejects.toThrow('cut short');
  await expect(setUp(1, false).body.whole(Infinity)).rejects.toThrow('cut short');
});

it.each([
  [new Error('reset'), 'reset'],
  [undefined, 'cut short'],
])('wakes its reader when the stream is destroyed with %s', async (error, message) => {
  const stream = new Readable({ read() {} });
  const waiting = new ReplyBody(stream, () => true).slice();
  stream.destroy(error);
  await expect(waiting).rejects.toThrow(message);
});
