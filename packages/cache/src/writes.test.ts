import { ConfigMap } from '@keelson/client';
import { expect, it } from 'vitest';
import { Store } from './store.js';
import { WriteLedger } from './writes.js';

it('refuses a write once 50,000 are waiting for the watch, until it catches up', () => {
  const store = new Store();
  const ledger = new WriteLedger(() => [
    { running: true, resource: ConfigMap, partitionFor: () => ({ deltas: { store } }) },
  ]);
  const write = () => ledger.observe({ verb: 'create', resource: ConfigMap, namespace: 'default' });
  for (let version = 1; version < 50_000; version++) store.overlay(`${version}`, undefined, `${version}`, 0);
  expect(write).not.toThrow();
  store.overlay('last', undefined, '50000', 0);
  expect(write).toThrow("50000 earlier writes have yet to show in the cache's watch");
  store.advance('50000');
  expect(write).not.toThrow();
  expect(store.pendingCount).toBe(0);
});
