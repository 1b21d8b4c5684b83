import { ConfigMap, createClient } from '@keelson/client';
import { createManualClock } from '@keelson/lifecycle';
import { expect, it, vi } from 'vitest';
import { createSoleElector, TermEndedError } from './index.js';

const { signal } = new AbortController();

function setUp() {
  const clock = createManualClock();
  return { clock, elector: createSoleElector({ client: createClient(), name: 'sole', telemetry: { clock } }) };
}

it('wins at once with rising numbers, and leaves the client of an old term dead', async () => {
  const { elector } = setUp();
  const first = await elector.campaign(signal);
  await first.release();
  const second = await elector.campaign(signal);
  expect([first.term.number, first.term.reason, second.term.number]).toEqual([0, 'stopped', 1]);
  const write = first.term.client.create(ConfigMap, { metadata: { namespace: 'shop', name: 'late' } });
  await expect(write).rejects.toThrow(TermEndedError);
});

it('asks for a catch-up in every term but the first', async () => {
  const { elector, clock } = setUp();
  const first = await elector.campaign(signal);
  await first.release();
  await clock.advance(5);
  expect([first.wonAt, (await elector.campaign(signal)).wonAt]).toEqual([undefined, 5]);
});

it('never has two terms at once', async () => {
  const { elector } = setUp();
  await elector.campaign(signal);
  await expect(elector.campaign(signal)).rejects.toThrow('release its tenure first');
});

it('backs off after standing aside, though the tenure is disposed of too', async () => {
  const { elector, clock } = setUp();
  {
    await using tenure = await elector.campaign(signal);
    await tenure.release({ standAside: true });
  }
  await expect(elector.campaign(AbortSignal.abort())).rejects.toThrow('aborted');
  const won = vi.fn();
  void elector.campaign(signal).then(won);
  await clock.advance(50);
  expect(won).not.toHaveBeenCalled();
  await clock.advance(50);
  expect(won).toHaveBeenCalled();
});
