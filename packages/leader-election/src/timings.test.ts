import { createClient } from '@keelson/client';
import { expect, it } from 'vitest';
import { createElector, fencePolicy } from './index.js';
import { resolveTimings } from './timings.js';

it('has the defaults of client-go, and time for a second try after a request that hangs', () => {
  expect(resolveTimings({})).toEqual({
    leaseDurationMs: 15_000,
    renewDeadlineMs: 10_000,
    retryPeriodMs: 2_000,
    requestTimeoutMs: 4_000,
  });
});

it.each([
  [{ leaseDurationMs: 10_000 }, 'leaseDurationMs (10000) must be longer than renewDeadlineMs (10000)'],
  [{ renewDeadlineMs: 20_000 }, 'leaseDurationMs (15000) must be longer than renewDeadlineMs (20000)'],
  [{ renewDeadlineMs: 2_400 }, 'renewDeadlineMs (2400) must be longer than 1.2 times retryPeriodMs (2000)'],
  [{ retryPeriodMs: 0 }, 'retryPeriodMs must be a number of milliseconds'],
  [{ leaseDurationMs: NaN }, 'leaseDurationMs must be a number of milliseconds'],
  [{ leaseDurationMs: '15s' }, "got '15s'"],
  [{ leaseDuration: 15 }, 'unknown option "leaseDuration"'],
  [{ name: 'My Operator' }, 'name must be a lower-case DNS name'],
  [{ identity: '' }, 'identity must be a string that is not empty'],
])('refuses %o', (options, message) => {
  expect(() => createElector({ client: createClient(), name: 'lease', ...options })).toThrow(message);
});

it('refuses to make a fence policy that would match no Lease', () => {
  expect(() => fencePolicy({ name: 'lease' })).toThrow('fencePolicy: namespace must be a lower-case DNS name');
});
