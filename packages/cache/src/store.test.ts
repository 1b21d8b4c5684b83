import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Store } from './store.js';

const object = (uid, resourceVersion) => ({ metadata: { name: 'a', uid, resourceVersion } });
const shown = (store) => store.table.objects.get('a');

function relist(store, listed, version, listedAt) {
  const next = store.prepare();
  next.put('a', listed);
  store.replace(next, version, listedAt);
}

it('never shows less than its own writes, and empties its overlay, however the watch lags', () => {
  const step = fc.record({
    action: fc.constantFrom('put inside', 'put outside', 'delete', 'deliver', 'deliver', 'answer', 'answer'),
    ours: fc.boolean(),
    pick: fc.nat(),
  });
  const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const store = new Store();
    const [events, replies, deleted, watched] = [[], [], new Set(), new Set()];
    let [version, written, stored, inside] = [0, 0, undefined, false];
    const check = () => {
      if (!shown(store)) return;
      expect(deleted.has(shown(store).metadata.uid)).toBe(false);
      expect(Number(shown(store).metadata.resourceVersion)).toBeGreaterThanOrEqual(written);
    };
    for (const { action, ours, pick } of steps) {
      if (action === 'deliver') events.shift()?.();
      else if (action === 'answer') replies.splice(pick % (replies.length || 1), 1)[0]?.();
      else if (action !== 'delete' || stored) {
        const [at, uid, wasInside] = [`${++version}`, stored?.metadata.uid ?? `uid-${version}`, inside];
        stored = action === 'delete' ? undefined : object(uid, at);
        inside = action === 'put inside';
        const visible = inside ? stored : undefined;
        if (inside) watched.add(uid);
        if (inside || wasInside) events.push(() => store.observe('a', visible, at, visible ? undefined : uid));
        const answer = () => {
          if (action === 'delete') return void (store.addTombstone('a', uid, 0), deleted.add(uid));
          store.overlay('a', visible, at, 0);
          written = Math.max(written, Number(at));
        };
        if (ours) replies.push(answer);
      }
      check();
    }
    for (const rest of [...replies, ...events]) check(rest());
    store.advance(`${version}`);
    expect(shown(store)).toEqual(inside ? stored : undefined);
    if ([...deleted].every((uid) => watched.has(uid))) expect(store.pendingCount).toBe(0);
  });
  fc.assert(property, { numRuns: 3_000 });
});

it('compares versions that are too long for a Number', () => {
  const store = new Store();
  store.observe('a', object('u', '9007199254740992'), '9007199254740992');
  store.overlay('a', object('u', '9007199254740993'), '9007199254740993', 0);
  expect(shown(store).metadata.resourceVersion).toBe('9007199254740993');
});

it('keeps over a list only what it learned after the list was asked for', () => {
  const store = new Store();
  store.overlay('a', object('u', '9'), '9', 10);
  relist(store, object('u', '5'), '5', 9);
  expect([shown(store), store.pendingCount]).toEqual([object('u', '9'), 1]);
  relist(store, object('u', '5'), '5', 11);
  expect([shown(store), store.pendingCount]).toEqual([object('u', '5'), 0]);
});

it('hides a deleted object from an older list, though the watch saw it leave, but not from a restored one', () => {
  const store = new Store();
  store.observe('a', undefined, '2', 'u');
  store.addTombstone('a', 'u', 10);
  relist(store, object('u', '3'), '3', 9);
  expect(shown(store)).toBeUndefined();
  relist(store, object('u', '1'), '1', 11);
  store.observe('a', object('u', '2'), '2');
  expect(shown(store)).toEqual(object('u', '2'));
});
