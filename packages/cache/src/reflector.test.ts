import { ConfigMap, ConnectionError } from '@keelson/client';
import { createManualClock } from '@keelson/lifecycle';
import { expect, it } from 'vitest';
import { DeltaProcessor } from './deltas.js';
import { Reflector } from './reflector.js';
import { Semaphore } from './semaphore.js';

it('lists again after a back-off long enough for the server to have been restored unseen', async () => {
  const clock = createManualClock();
  const requests = [];
  const client = {
    async *watch() {
      requests.push({ isList: true, at: clock.now() });
      yield { type: 'BOOKMARK', resourceVersion: '1', initialEventsEnd: true };
    },
    async watchEach(_resource, _visit, { onOpen }) {
      requests.push({ isList: false, at: clock.now() });
      onOpen();
      throw new ConnectionError('reset', { reason: 'Unreachable', sent: true });
    },
  };
  const deltas = new DeltaProcessor({ indexes: [] });
  const reflector = new Reflector(deltas, {
    client,
    resource: ConfigMap,
    selection: {},
    clock,
    lists: new Semaphore(1),
    server: { canStream: true },
    onChange() {},
    async onFirstWatch() {},
  });
  const stop = new AbortController();
  const running = reflector.run(stop.signal);
  await clock.advance(30_000);
  stop.abort();
  await running;

  const afterPauses = (matches) => {
    const next = requests.filter(({ at }, index) => index > 0 && matches(at - requests[index - 1].at));
    return new Set(next.map(({ isList }) => isList));
  };
  expect(afterPauses((ms) => ms <= 500)).toEqual(new Set([false]));
  expect(afterPauses((ms) => ms > 500)).toEqual(new Set([true]));
});
