import { expect, it } from 'vitest';
import { rotate } from './authorities.js';
import { issueAuthority } from './issue.js';

const HOUR_MS = 3_600_000;
const rotation = { validityMs: HOUR_MS, nextIsTrusted: false, issue: () => issueAuthority('test', HOUR_MS) };
const [expired, ageing, fresh] = await Promise.all(
  [-60_000, HOUR_MS / 4, HOUR_MS].map((leftMs) => issueAuthority('test', leftMs)),
);

it('publishes a successor first, and signs with it only once it is trusted', async () => {
  const staged = await rotate({ issuer: ageing, trusted: [ageing.cert] }, rotation);
  expect(staged).toMatchObject({ issuer: ageing, trusted: [ageing.cert, staged.next.cert] });
  expect(await rotate(staged, rotation)).toBe(staged);
  const promoted = await rotate(staged, { ...rotation, nextIsTrusted: true });
  expect(promoted).toEqual({ issuer: staged.next, trusted: staged.trusted });
});

it('does not wait for trust when the issuer has expired', async () => {
  const staged = { issuer: expired, next: fresh, trusted: [expired.cert, fresh.cert] };
  expect(await rotate(staged, rotation)).toEqual({ issuer: fresh, trusted: [fresh.cert] });
  const reissued = await rotate({ issuer: expired, trusted: [expired.cert] }, rotation);
  expect(reissued.issuer).not.toEqual(expired);
  expect(reissued.trusted).toEqual([reissued.issuer.cert]);
});

it('drops an earlier issuer from the bundle when it has expired', async () => {
  const { trusted } = await rotate({ issuer: fresh, trusted: [expired.cert, ageing.cert, fresh.cert] }, rotation);
  expect(trusted).toEqual([ageing.cert, fresh.cert]);
});
