import { createClient } from '@keelson/client';
import { LazySignal } from '@keelson/lifecycle/internal';
import { expect, it, vi } from 'vitest';
import { PassScope } from './pass-scope.js';

it('makes no AbortSignal for a pass that reads none', () => {
  using client = createClient();
  const cutOff = new LazySignal();
  const asked = vi.spyOn(cutOff, 'signal', 'get');
  const context = new PassScope({ client }, { cutOff }).context({});
  expect(asked).not.toHaveBeenCalled();
  expect(context.signal).toBeInstanceOf(AbortSignal);
  expect(asked).toHaveBeenCalledOnce();
});

it('gives a context that can be spread, with its signal', () => {
  using client = createClient();
  const cutOff = new LazySignal();
  const copy = { ...new PassScope({ term: 'term', client }, { cutOff, log: 'log' }).context({ status: 'status' }) };
  cutOff.abort('why');
  expect(Object.keys(copy).sort()).toEqual(['client', 'log', 'signal', 'status', 'term']);
  expect(copy.client).not.toBe(client);
  expect(copy.signal.reason).toBe('why');
});
