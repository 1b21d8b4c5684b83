import { digest } from '../contenders/digest.js';
import { createGate, eventsSeen, FIRST_VERSION, whenAborted } from './gate.js';
import type { Feed } from './server.js';

const OBJECTS = 100;
const LIFE = ['ADDED', 'MODIFIED', 'MODIFIED', 'MODIFIED', 'DELETED'];

/** The events of one generation of objects. The cache is empty after each. */
export const CHURN_PERIOD = OBJECTS * LIFE.length;

/** Small Widgets that come, change and go. Names and index values never return, so whatever is kept by key shows. */
export function churn(count: number) {
  const gate = createGate();

  function eventAt(at: number): string {
    const name = `widget-${Math.floor(at / CHURN_PERIOD)}-${at % OBJECTS}`;
    const metadata = { name, namespace: 'default', uid: name, resourceVersion: String(FIRST_VERSION + at + 1) };
    const object = {
      apiVersion: 'bench.example.com/v1',
      kind: 'Widget',
      metadata,
      spec: { owner: name, image: name, replicas: at },
    };
    return `${JSON.stringify({ type: LIFE[Math.floor(at / OBJECTS) % LIFE.length], object })}\n`;
  }

  const feed: Feed = {
    kind: 'widgets',
    list: () => [JSON.stringify({ items: [], metadata: { resourceVersion: String(FIRST_VERSION) } })],
    async *watch({ query, signal }) {
      await gate.wait(signal);
      for (let at = eventsSeen(query); at < count && !signal.aborted; at += OBJECTS) {
        yield Array.from({ length: Math.min(OBJECTS, count - at) }, (_, offset) => eventAt(at + offset)).join('');
      }
      await whenAborted(signal);
    },
  };
  return { feed, gate, digest: digest([]) };
}
