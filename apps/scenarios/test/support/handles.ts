import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { afterAll } from 'vitest';

const WATCHED = new Set(['Timeout', 'TCPWRAP', 'TCPSERVERWRAP', 'FSEVENTWRAP', 'PROCESSWRAP']);
const CLOSE_WITHIN_MS = 10_000;

const owner = new AsyncLocalStorage();
const live = new Map();
const hook = createHook({
  init(id, type, _trigger, resource) {
    const tracker = WATCHED.has(type) && owner.getStore();
    if (tracker) live.set(id, { tracker, type, resource, origin: new Error(type).stack });
  },
  destroy: (id) => void live.delete(id),
}).enable();
afterAll(() => void hook.disable());

/** Tracks the timers and sockets that some code opens, apart from those of the tests beside it. */
export function trackHandles() {
  const tracker = {};
  // Node keeps a few unreferenced timers of its own.
  const owned = () =>
    [...live.values()].filter(
      (each) => each.tracker === tracker && (each.type !== 'Timeout' || each.resource.hasRef()),
    );
  const open = () => owned().map(({ origin }) => origin);
  return {
    within: (work) => owner.run(tracker, work),
    open,
    /** Sockets get time to close. Timers get none, or a short one that leaked would fire and go unseen. */
    async leaked() {
      await setImmediate();
      await setImmediate();
      const deadline = performance.now() + CLOSE_WITHIN_MS;
      const onlySockets = () => owned().length > 0 && owned().every(({ type }) => type !== 'Timeout');
      while (onlySockets() && performance.now() < deadline) await setTimeout(10);
      return open();
    },
  };
}
