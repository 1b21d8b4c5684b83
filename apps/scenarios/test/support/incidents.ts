import { startOperator } from '@keelson/harness';
import {
  ConfigMap,
  createLogger,
  createManager,
  defineResource,
  Deployment,
  Secret,
  TerminalError,
} from '@keelson/manager';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';

const define = (spec) => defineResource({ group: 'example.com', version: 'v1', kind: 'Shop', plural: 'shops', spec });
/** The CRD is looser than the operator, as after a schema has been tightened. */
export const Shop = define(z.looseObject({}));
const StrictShop = define(z.looseObject({ size: z.int().optional() }));

export const VALUE = 'the-till';
const labels = { app: 'web' };
const web = (annotations?) => ({
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels, annotations }, spec: { containers: [{ name: 'web', image: VALUE }] } },
  },
});

/** What a Shop of each name does wrong. */
const troubles = {
  loop: ({ apply }) => apply(Deployment, web({ stamp: `${VALUE} ${performance.now()}` })),
  fight: ({ apply }) => apply(ConfigMap, { data: { colour: VALUE } }),
  slow: async ({ apply, requireReady }) => requireReady(await apply(Deployment, web())),
  forbidden: ({ client }, { metadata }) => client.get(Secret, metadata),
  refused: ({ apply }) => apply(ConfigMap, { metadata: { labels: { a: `${VALUE}!` } } }),
  hopeless: () => Promise.reject(new TerminalError(VALUE)),
};

/** An operator in which a Shop's name decides what goes wrong. */
export async function startTroubledOperator({ settings = {}, declare = () => {}, ...options } = {}) {
  const lines = [];
  const logger = createLogger({ destination: { write: (line) => lines.push(JSON.parse(line)) } });
  let handle;
  const module = {
    crds: [Shop],
    createOperator(given) {
      const manager = createManager({ name: 'shops', version: '1.4.2', ...given });
      handle = manager.controller(StrictShop, {
        owns: [ConfigMap, Deployment],
        select: ({ metadata }) => metadata.name !== 'foreign',
        paused: ({ metadata }) => metadata.name === 'paused',
        reconcile: (shop, tools) => troubles[shop.metadata.name]?.(tools, shop),
        finalizer: { name: 'example.com/close', cleanup: () => Promise.reject(new Error(`cannot close ${VALUE}`)) },
        ...options,
      });
      declare(manager);
      return manager;
    },
  };
  const operator = await startOperator(module, { settings: { logger, ...settings } });
  onTestFinished(operator.stop);
  const { client, namespace } = operator;
  const key = (name) => ({ namespace, name });
  const url = (path) => `http://127.0.0.1:${operator.manager.ports.probes}${path}`;
  const storyUrl = (name) => url(`/statusz?controller=shops&key=${namespace}/${name}`);
  const story = async (name) => (await fetch(storyUrl(name))).json();
  return {
    ...{ operator, lines, key, url, storyUrl, story },
    trigger: (name) => handle.trigger(key(name)),
    scrape: async () => (await fetch(url('/metrics'))).text(),
    create: (name, spec = {}) => client.create(Shop, { metadata: key(name), spec }),
    async fight(rounds) {
      const colour = async () => (await client.find(ConfigMap, key('fight')))?.data.colour;
      for (let round = 0; round <= rounds; round++) {
        await expect.poll(colour).toBe(VALUE);
        if (round < rounds)
          await client.patch(ConfigMap, key('fight'), { data: { colour: 'red' } }, { fieldManager: 'painter' });
      }
    },
  };
}
