import { getEventListeners } from 'node:events';
import { expect, it, vi } from 'vitest';
import { Cancellation } from './cancellation.js';

it('takes the reason of the first parent that aborts, and lets go of the others', () => {
  const [first, second] = [new AbortController(), new AbortController()];
  const cancellation = new Cancellation([first.signal, undefined, second.signal]);
  const [kept, undone] = [vi.fn(), vi.fn()];
  cancellation.onCancel(kept);
  cancellation.onCancel(undone)();

  second.abort('second');
  cancellation.cancel('too late');

  expect(cancellation.reason).toBe('second');
  expect(() => cancellation.throwIfCancelled()).toThrow('second');
  expect(kept).toHaveBeenCalledOnce();
  expect(undone).not.toHaveBeenCalled();
  expect(getEventListeners(first.signal, 'abort')).toEqual([]);
});

it('holds on to no parent if one has aborted already', () => {
  const [before, after] = [new AbortController(), new AbortController()];
  const cancellation = new Cancellation([before.signal, AbortSignal.abort('gone'), after.signal]);
  const callback = vi.fn();
  cancellation.onCancel(callback);

  expect(callback).toHaveBeenCalledOnce();
  expect([before, after].flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
});

it('aborts its signal, whether that is asked for before or after', () => {
  const [early, late] = [new Cancellation([]), new Cancellation([])];
  const { signal } = early;
  expect(signal.aborted).toBe(false);

  early.cancel('stop');
  late.cancel('stop');

  expect([signal.reason, late.signal.reason]).toEqual(['stop', 'stop']);
});

it('follows no parent once it is unlinked', () => {
  const parent = new AbortController();
  const cancellation = new Cancellation([parent.signal]);
  cancellation.unlink();
  parent.abort();

  expect(cancellation.isCancelled).toBe(false);
});
