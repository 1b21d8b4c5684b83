import { digest, type Item } from '../contenders/digest.js';
import { createGate, FIRST_VERSION, whenAborted } from './gate.js';
import type { Feed } from './server.js';

const CHANGED_ONE_IN = 10;

/** `count` renamed copies of real Widgets. When the gate opens, the watch expires and a tenth of them have changed. */
export function multiply(originals: readonly Item[], count: number, streams: boolean) {
  const gate = createGate();
  const version = (relisted: boolean) => String(FIRST_VERSION + (relisted ? 2 * count : count));
  const event = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;

  function copy(at: number, relisted: boolean): Item {
    const original = originals[at % originals.length]!;
    const changed = relisted && (count - 1 - at) % CHANGED_ONE_IN === 0;
    const identity = {
      name: `${original.metadata.name}-${at}`,
      namespace: `team-${Math.floor(at / 600)}`,
      uid: `00000000-0000-4000-8000-${String(at).padStart(12, '0')}`,
      resourceVersion: String(FIRST_VERSION + at + 1 + (changed ? count : 0)),
    };
    return { ...original, metadata: { ...original.metadata, ...identity } };
  }

  const feed: Feed = {
    kind: 'widgets',
    streams,
    *list({ query }) {
      const from = Number(query.get('continue'));
      const to = Math.min(count, from + (Number(query.get('limit')) || count));
      yield '{"apiVersion":"bench.example.com/v1","items":[';
      for (let at = from; at < to; at += 100) {
        const some = Array.from({ length: Math.min(100, to - at) }, (_, offset) => copy(at + offset, gate.isOpen));
        yield (at > from ? ',' : '') + JSON.stringify(some).slice(1, -1);
      }
      const metadata = { continue: to < count ? String(to) : '', resourceVersion: version(gate.isOpen) };
      yield `],"kind":"WidgetList","metadata":${JSON.stringify(metadata)}}`;
    },
    async *watch({ query, signal }) {
      let resourceVersion = query.get('resourceVersion');
      if (query.has('sendInitialEvents')) {
        resourceVersion = version(gate.isOpen);
        for (let at = 0; at < count; at++) yield event('ADDED', copy(at, gate.isOpen));
        const annotations = { 'k8s.io/initial-events-end': 'true' };
        yield event('BOOKMARK', { metadata: { resourceVersion, annotations } });
      }
      if (resourceVersion === version(true)) return void (await whenAborted(signal));
      await gate.wait(signal);
      if (gate.isOpen) yield event('ERROR', { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' });
    },
  };
  const digestAt = (relisted: boolean) => digest(Array.from({ length: count }, (_, at) => copy(at, relisted)));
  return { feed, gate, lastVersion: version(true), digestAt };
}
