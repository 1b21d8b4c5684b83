import { createClient } from '@keelson/client';
import { LazySignal } from '@keelson/lifecycle/internal';
import { expect, it, vi } from 'vitest';
import { createContext } from './pass-context.js';

it('makes no AbortSignal for a pass that reads none', () => {
  using client = createClient();
  const cutOff = new LazySignal();
  const asked = vi.spyOn(cutOff, 'signal', 'get');
  const context = createContext({ group: {}, client: client.derive(cutOff), cutOff }, {});
  expect(asked).not.toHaveBeenCalled();
  expect(context.signal).toBeInstanceOf(AbortSignal);
  expect(asked).toHaveBeenCalledOnce();
});

it('can be spread, with its signal', () => {
  const cutOff = new LazySignal();
  const scope = { group: { term: 'term', client: 'of the group' }, client: 'of the pass', cutOff, log: 'log' };
  const copy = { ...createContext(scope, { status: 'status' }) };
  cutOff.abort('why');
  expect(Object.keys(copy).sort()).toEqual(['client', 'log', 'signal', 'status', 'term']);
  expect([copy.client, copy.signal.reason]).toEqual(['of the pass', 'why']);
});
