import { createDice } from './dice.js';
import { array, condition, crd, integer, object, string, strings } from './schema.js';

export const siteCrd = crd(
  { kind: 'Site', plural: 'sites' },
  object({
    spec: object({ image: string, replicas: integer, port: integer, settings: strings }),
    status: object({ observedGeneration: integer, address: string, conditions: array(condition) }),
  }),
  { status: {} },
);

/** From one generation to the next, the image and a setting change: so do the Deployment and the ConfigMap. */
export function site(index: number, generation: number) {
  const { between, hex, some, word } = createDice(`site ${index}`);
  const settings = Object.fromEntries(some(2, 9, () => [word().toUpperCase(), hex(2 * between(2, 16))]));
  return {
    apiVersion: 'bench.example.com/v1',
    kind: 'Site',
    metadata: { name: `site-${index}` },
    spec: {
      image: `registry.example.com/${word()}:1.${generation}.0`,
      replicas: between(1, 12),
      port: between(80, 9999),
      settings: { ...settings, RELEASE: `1.${generation}.0` },
    },
  };
}
