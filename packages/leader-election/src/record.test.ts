import { expect, it, onTestFinished, vi } from 'vitest';
import { acquired, hintOf, released, renewed, withHint } from './record.js';

const key = { namespace: 'shop', name: 'lease' };
const held = () => acquired(undefined, key, 'a', 7, 2_500);

it('rounds the duration up to seconds, and writes times with six fractional digits', () => {
  const time = expect.stringMatching(/:\d\d\.\d{6}Z$/);
  expect(held().spec).toEqual({
    holderIdentity: 'a',
    leaseDurationSeconds: 3,
    leaseTransitions: 7,
    acquireTime: time,
    renewTime: time,
  });
});

it('renews with a rising time, though the wall clock stands still or goes back', () => {
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime('2030-01-01T00:00:00Z');
  const first = renewed(held());
  vi.setSystemTime('2029-01-01T00:00:00Z');
  const second = renewed(first);
  vi.setSystemTime('2031-01-01T00:00:00Z');
  expect([first, second, renewed(second)].map(({ spec }) => spec.renewTime)).toEqual([
    '2030-01-01T00:00:00.001000Z',
    '2030-01-01T00:00:00.002000Z',
    '2031-01-01T00:00:00.000000Z',
  ]);
});

it('stores a hint with its term, and removes only that at the next win', () => {
  const lease = withHint(released({ ...held(), metadata: { ...key, annotations: { team: 'blue' } } }), [1]);
  expect(lease.metadata.annotations['keelson.dev/handover']).toBe('{"term":7,"hint":[1]}');
  expect(hintOf(lease)).toEqual([1]);
  expect(acquired(lease, key, 'b', 8, 1_000).metadata.annotations).toEqual({ team: 'blue' });
});

it.each([
  ['the Lease is held', '{"term":7,"hint":1}', 'b'],
  ['it is from another term', '{"term":6,"hint":1}', ''],
  ['it is not JSON', '{"term":7,', ''],
  ['it is null', 'null', ''],
])('ignores a hint when %s', (_why, note, holderIdentity) => {
  const metadata = { annotations: { 'keelson.dev/handover': note } };
  expect(hintOf({ metadata, spec: { holderIdentity, leaseTransitions: 7 } })).toBeUndefined();
});

it('measures a hint in bytes', () => {
  expect(() => withHint(held(), 'x'.repeat(70_000))).not.toThrow();
  expect(() => withHint(held(), 'é'.repeat(70_000))).toThrow('131072 are allowed');
});
