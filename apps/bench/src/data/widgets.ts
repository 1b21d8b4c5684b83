import { createDice } from './dice.js';
import { array, condition, crd, integer, object, string, strings } from './schema.js';

const schema = object({
  spec: object({
    owner: string,
    image: string,
    replicas: integer,
    description: string,
    endpoints: array(object({ host: string, port: integer, tls: { type: 'boolean' } })),
    settings: strings,
  }),
  status: object({ revision: string, conditions: array(condition) }),
});

/** Without the subresource, one create stores the status too, which halves the seeding. */
export function widgetCrd({ statusSubresource }: { statusSubresource: boolean }) {
  return crd({ kind: 'Widget', plural: 'widgets' }, schema, statusSubresource ? { status: {} } : undefined);
}

const PHRASES = [
  'Serves the storefront.',
  'Größe geändert für die Spätschicht.',
  '夜間バッチ用。',
  'Say "when" \\ {ok}\n',
];

/** About 2 KB as the server returns it. Fields, keys and lengths all vary. */
export function widget(index: number) {
  const { between, hex, oneIn, pick, some, uid, word } = createDice(`widget ${index}`);
  const app = word();
  return {
    apiVersion: 'bench.example.com/v1',
    kind: 'Widget',
    metadata: {
      name: `${app}-${hex(6)}-${index}`,
      labels: {
        'app.kubernetes.io/name': app,
        'app.kubernetes.io/instance': `${app}-${hex(4)}`,
        ...Object.fromEntries(some(0, 3, () => [`example.com/${word()}`, pick(['blue', 'green', 'canary'])])),
      },
      annotations: {
        'example.com/checksum': hex(64),
        ...(oneIn(3) && { 'example.com/source': JSON.stringify({ metadata: { name: app }, commit: hex(40) }) }),
      },
      ...(oneIn(4) && { finalizers: ['example.com/cleanup'] }),
      ...(oneIn(2) && { ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Stack', name: app, uid: uid() }] }),
    },
    spec: {
      owner: `team-${between(1, 200)}`,
      image: `registry.example.com/${word()}/${app}:1.${between(0, 40)}.${between(0, 9)}`,
      replicas: between(1, 12),
      ...(oneIn(2) && { description: some(1, 4, () => pick(PHRASES)).join(' ') }),
      endpoints: some(1, 5, () => ({
        host: `${word()}-${hex(4)}.example.com`,
        port: between(80, 9999),
        tls: oneIn(2),
      })),
      settings: Object.fromEntries(
        some(2, 9, () => [`${word()}.${pick(['url', 'key', 'limit'])}`, hex(2 * between(2, 16))]),
      ),
    },
    status: widgetStatus(index, 0),
  };
}

export function widgetStatus(index: number, round: number) {
  const { hex, oneIn, time } = createDice(`widget ${index} status ${round}`);
  const [status, reason] = oneIn(8) ? ['False', 'Progressing'] : ['True', 'Available'];
  const ready = { type: 'Ready', status, reason, message: `rolled out ${hex(8)}` };
  return { revision: hex(10), conditions: [{ ...ready, lastTransitionTime: time(), observedGeneration: 1 }] };
}
