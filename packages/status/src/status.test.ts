import { once } from 'node:events';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { declare, failure, spyLog } from '../test/reports.js';
import { createStatus } from './index.js';

afterEach(() => vi.useRealTimers());

const passed = (name, term) => ({ name, term, startedAt: '2026-01-01T00:00:00.120Z', durationMs: 3, hooks: [] });

describe('the snapshot', () => {
  it('has the documented shape', () => {
    const now = '2026-01-01T00:00:00.000Z';
    vi.useFakeTimers({ now: new Date(now) });
    const status = createStatus({ name: 'numbering' });
    status.reporter.service({ state: 'starting' });
    status.reporter.service({ state: 'running' });
    status.reporter.leadership({ identity: 'pod-1', leader: true, holder: 'pod-1', term: 2 });
    status.reporter.checkpoint(passed('beforeCacheSync'));
    const error = failure('not served', 'ResourceNotServed');
    declare(status, 'tickets', 'retrying', { kind: 'controller', error, details: () => ({ queueDepth: 4 }) });
    expect(status.snapshot()).toEqual({
      name: 'numbering',
      identity: 'pod-1',
      state: 'running',
      since: now,
      startedAt: now,
      runningAt: now,
      leader: true,
      holder: 'pod-1',
      term: 2,
      components: [
        {
          name: 'tickets',
          kind: 'controller',
          critical: false,
          state: 'retrying',
          since: now,
          reason: 'ResourceNotServed',
          message: 'not served',
          details: { queueDepth: 4 },
        },
      ],
      checkpoints: [passed('beforeCacheSync')],
      wedged: [],
      checks: [],
      build: { keelson: expect.stringMatching(/^\d+\.\d+\.\d+/), node: process.versions.node },
    });
  });

  it.each([
    [
      new Error('outer', { cause: failure('inner', 'Forbidden', failure('inner', 'Deeper')) }),
      { reason: 'Forbidden', message: 'outer', causes: ['inner'] },
    ],
    [Object.assign(new TypeError('bad'), { reason: { not: 'text' } }), { reason: 'TypeError', message: 'bad' }],
    [new AggregateError([new Error('v4 refused'), new Error('v6 refused')]), { message: 'v4 refused; v6 refused' }],
    [new Error('x'.repeat(100_000)), { message: `${'x'.repeat(1_023)}…` }],
  ])('gives the cause of error %#', (error, expected) => {
    const status = createStatus({ name: 'app' });
    declare(status, 'a', 'failed', { error });
    status.reporter.service({ state: 'failed', error });
    expect(status.snapshot()).toMatchObject({ ...expected, components: [expected] });
  });

  it('moves `since` only with the state, and forgets the cause on recovery', () => {
    vi.useFakeTimers({ now: 0 });
    const status = createStatus({ name: 'app' });
    const component = declare(status, 'a', 'retrying');
    vi.setSystemTime(5_000);
    component.set({ state: 'retrying', error: new Error('again') });
    expect(status.snapshot().components[0]).toMatchObject({ since: new Date(0).toISOString(), message: 'again' });
    component.set({ state: 'running' });
    expect(status.snapshot().components[0].since).toBe(new Date(5_000).toISOString());
    expect(status.snapshot().components[0]).not.toHaveProperty('message');
  });

  it('refuses a name that is taken, and frees it on removal', () => {
    const status = createStatus({ name: 'app' });
    const first = declare(status, 'dns', 'running');
    expect(() => declare(status, 'dns', 'running')).toThrow('a component named "dns"');
    first.remove();
    declare(status, 'dns', 'starting');
    first.remove();
    first.set({ state: 'stopped' });
    expect(status.snapshot().components).toMatchObject([{ name: 'dns', state: 'starting' }]);
  });

  it.each([
    ['terms', (n) => n],
    ['other checkpoints', () => undefined],
  ])('keeps start-up however many %s pass', (_, term) => {
    const status = createStatus({ name: 'app' });
    status.reporter.checkpoint(passed('first'));
    status.reporter.checkpoint(passed('second'));
    for (let n = 1; n <= 500; n++) status.reporter.checkpoint(passed(`later-${n}`, term(n)));
    const names = status.snapshot().checkpoints.map(({ name }) => name);
    expect(names).toHaveLength(64);
    expect([...names.slice(0, 2), ...names.slice(-2)]).toEqual(['first', 'second', 'later-499', 'later-500']);
  });

  it('shows why details could not be read', () => {
    const status = createStatus({ name: 'app' });
    declare(status, 'a', 'running', {
      details: () => {
        throw new Error('no queue');
      },
    });
    expect(status.snapshot().components).toMatchObject([{ state: 'running', detailsError: 'no queue' }]);
  });
});

describe('subscribe', () => {
  it('tells of each real change, and of nothing after the undo', () => {
    const status = createStatus({ name: 'app' });
    const component = declare(status, 'a', 'starting');
    const listener = vi.fn();
    const undo = status.subscribe(listener);
    const changes = [
      () => component.set({ state: 'retrying', error: new Error('one') }),
      () => component.set({ state: 'retrying', error: new Error('two') }),
      () => status.reporter.service({ state: 'running' }),
      () => status.reporter.leadership({ identity: 'me', leader: false, holder: 'other' }),
      () => component.remove(),
    ];
    changes.forEach((change, index) => {
      change();
      change();
      expect(listener).toHaveBeenCalledTimes(index + 1);
    });
    undo();
    status.reporter.service({ state: 'stopping' });
    expect(listener).toHaveBeenCalledTimes(changes.length);
  });

  it('keeps the order when a listener makes a change', () => {
    const status = createStatus({ name: 'app' });
    const seen = [];
    status.subscribe(() => status.reporter.service({ state: 'stopping' }));
    status.subscribe(({ state }) => seen.push(state));
    status.reporter.service({ state: 'running' });
    expect(seen).toEqual(['running', 'stopping']);
  });

  it('logs listeners that throw or reject, and calls the rest', async () => {
    const [log, last] = [spyLog(), vi.fn()];
    const status = createStatus({ name: 'app', telemetry: { log } });
    status.subscribe(() => {
      throw new Error('thrown');
    });
    status.subscribe(() => Promise.reject(new Error('rejected')));
    status.subscribe(last);
    status.reporter.service({ state: 'running' });
    expect(last).toHaveBeenCalledOnce();
    await expect.poll(() => log.error.mock.calls.map(([{ err }]) => err.message)).toEqual(['thrown', 'rejected']);
  });

  it('warns of a throwing listener when there is no log', async () => {
    const status = createStatus({ name: 'app' });
    status.subscribe(() => {
      throw new Error('on purpose');
    });
    status.reporter.service({ state: 'running' });
    expect((await once(process, 'warning'))[0].message).toBe('a status listener threw: on purpose');
  });
});
