import { expect, it } from 'vitest';
import { acquired, hintOf, released, withHint } from './record.js';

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
