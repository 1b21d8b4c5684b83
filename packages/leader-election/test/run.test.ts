import { ConfigMap } from '@keelson/client';
import { whenAborted } from '@keelson/lifecycle';
import { defer } from '@keelson/lifecycle/internal';
import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, it } from 'vitest';
import { TermEndedError } from '../src/index.js';
import { createContest } from './contest.js';

let plane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane?.stop());
const test = (name, body) =>
  it.concurrent(name, async (context) => {
    const stop = new AbortController();
    context.onTestFinished(() => stop.abort());
    await body({ ...(await createContest(plane, context)), expect: context.expect, stop, signal: stop.signal });
  });

test('works once in each term, and keeps the Lease when the work returns early', async ({
  candidate,
  write,
  holder,
  stop,
  signal,
  expect,
}) => {
  const a = await candidate('a');
  const terms = [];
  const running = a.elector.run((term) => void terms.push(term.number), { signal });
  await expect.poll(() => a.requests('PUT').length).toBeGreaterThan(2);
  expect([terms, await holder()]).toEqual([[0], 'a']);
  await write({ holderIdentity: '' });
  await expect.poll(() => terms).toEqual([0, 1]);
  stop.abort();
  await running;
  expect(await holder()).toBe('');
});

test('ends the term at a stop, and renews until the work has returned', async ({
  candidate,
  holder,
  stop,
  signal,
  expect,
}) => {
  const a = await candidate('a');
  const [began, settled] = [defer(), defer()];
  const work = async (term) => {
    began.resolve(term);
    await whenAborted(term.signal);
    await settled.promise;
    term.signal.throwIfAborted();
  };
  const running = a.elector.run(work, { signal });
  const term = await began.promise;
  stop.abort();
  const renewals = a.requests('PUT').length;
  await expect.poll(() => a.requests('PUT').length).toBeGreaterThan(renewals + 1);
  expect([term.reason, await holder()]).toEqual(['stopped', 'a']);
  settled.resolve();
  await running;
  expect(await holder()).toBe('');
});

test('releases the Lease, and rejects, when the work throws', async ({ candidate, holder, signal, expect }) => {
  const { elector } = await candidate('a');
  await expect(elector.run(() => Promise.reject(new Error('broken')), { signal })).rejects.toThrow('broken');
  expect(await holder()).toBe('');
  await expect(elector.run(() => {}, {})).rejects.toThrow('signal must be an AbortSignal');
});

test("puts any client under a term's guard", async ({ candidate, admin, key, expect }) => {
  const tenure = await (await candidate('a')).campaign();
  const guarded = tenure.term.guard(admin);
  await guarded.create(ConfigMap, { metadata: key });
  tenure.end();
  await expect(guarded.delete(ConfigMap, key)).rejects.toThrow(TermEndedError);
  expect(await admin.delete(ConfigMap, key)).toBe(true);
});
