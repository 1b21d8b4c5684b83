import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Complain } from './complain.js';
import type { StatusSnapshot } from './snapshot.js';

type Listener = (snapshot: StatusSnapshot) => unknown;

export interface Subscribers {
  add(listener: Listener): () => void;
  notify(): void;
}

export function createSubscribers(snapshot: () => StatusSnapshot, complain: Complain): Subscribers {
  const subscriptions = new Set<{ listener: Listener }>();
  const undelivered: StatusSnapshot[] = [];

  async function deliver(listener: Listener, change: StatusSnapshot): Promise<void> {
    try {
      await listener(change);
    } catch (thrown) {
      complain('a status listener threw', thrown);
    }
  }

  return {
    add(listener) {
      checkOptions('subscribe', { listener }, { listener: option.required(option.function) });
      const subscription = { listener };
      subscriptions.add(subscription);
      return () => void subscriptions.delete(subscription);
    },
    notify() {
      if (subscriptions.size === 0) return;
      // A change that a listener makes waits its turn, so that nobody sees the newer state before the older.
      if (undelivered.push(snapshot()) > 1) return;
      for (const change of undelivered) {
        for (const subscription of [...subscriptions]) {
          if (subscriptions.has(subscription)) void deliver(subscription.listener, change);
        }
      }
      undelivered.length = 0;
    },
  };
}
