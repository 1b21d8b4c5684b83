// The server is the judge: after every step, a forced apply of the same child must have nothing left to do.
import { ApiError, ConfigMap, Deployment, Secret, Service } from '@keelson/client';
import fc from 'fast-check';
import { describe, it } from 'vitest';
import { childOf, Gadget, gadgetSchema } from './children.js';
import { cluster, crdOf, useCluster, useCrds, Widget } from './operator.js';

const SEEDS = process.env.KEELSON_SEED?.split(',').map(Number) ?? [1, 3];
const STEPS = 40;
useCluster();
useCrds(crdOf(Gadget, gadgetSchema));

/** Every path to a field or a list item, as a JSON Pointer. */
const pointersIn = (value, path) =>
  Object.entries(typeof value === 'object' && value ? value : {}).flatMap(([name, field]) => [
    `${path}/${name.replaceAll('/', '~1')}`,
    ...pointersIn(field, `${path}/${name.replaceAll('/', '~1')}`),
  ]);

/** What people and other tools do to a child. The server refuses some of it, which is a step like any other. */
const EDITS = {
  merge: (client, resource, { metadata }, other) => client.patch(resource, metadata, other),
  apply: (client, resource, { metadata: { name, namespace } }, other) =>
    client.apply(resource, { ...other, metadata: { ...other.metadata, name, namespace } }, { force: true }),
  replace: (client, resource, stored, other) =>
    client.update(resource, { ...stored, ...other, metadata: stored.metadata }),
  remove(client, resource, { apiVersion, kind, metadata, status, ...body }, _, pick) {
    const pointers = pointersIn(body, '').concat(
      pointersIn(metadata.labels, '/metadata/labels'),
      '/metadata/annotations',
    );
    return client.patch(resource, metadata, [{ op: 'remove', path: pointers[pick % pointers.length] }]);
  },
  delete: (client, resource, { metadata }) => client.delete(resource, metadata),
};

/** What `given` sets and `stored` does not hold. Others may have added to a list. */
function isMissing(given, stored) {
  if (Array.isArray(given)) return given.some((item) => (stored ?? []).every((found) => isMissing(item, found)));
  if (typeof given !== 'object') return given !== stored;
  return Object.entries(given).some(([name, field]) => isMissing(field, stored?.[name]));
}

const content = ({ metadata: { labels, annotations, ownerReferences }, status, ...body }) => ({
  ...{ labels, annotations, ownerReferences },
  ...body,
});

const cases = SEEDS.flatMap((seed) =>
  [ConfigMap, Secret, Service, Deployment, Gadget].map((kind) => [kind.kind, seed, kind]),
);

describe.concurrent.for(cases)('a random %s under random edits, seed %i', ([, seed, resource]) => {
  it('is what a forced apply would leave, and then causes no write', async (context) => {
    const { expect } = context;
    const { start, create, edit, read, admin, key, writes } = await cluster(context);
    const steps = fc.sample(
      fc.record({
        action: fc.constantFrom('spec', 'spec', 'spec', 'spec', 'restore', 'restart', ...Object.keys(EDITS)),
        child: childOf[resource.kind],
        manager: fc.constantFrom('kubectl', 'helm'),
        whileDown: fc.boolean(),
        pick: fc.nat(),
      }),
      { seed, numRuns: STEPS },
    );
    const options = { owns: [resource], reconcile: ({ spec }, { apply }) => apply(resource, spec.child) };
    const backups = [];
    let given = steps[0].child;
    await create('a', { child: given });
    let run = await start(options);

    /** Resolves when the controller has seen the child as it is stored, and has nothing left to do. */
    async function settle() {
      const isSettled = async () => {
        await run.settle();
        const cached = run.informers[1].get(key())?.metadata.resourceVersion;
        const stored = (await read(resource))?.metadata.resourceVersion;
        return { isCurrent: Boolean(stored) && cached === stored, ...run.controller.details() };
      };
      await expect.poll(isSettled).toMatchObject({ isCurrent: true, queueDepth: 0, active: [], failing: [] });
    }

    /** As a backup tool does: with new UIDs, with or without the owner, its references, and the field managers. */
    async function restore(client, pick) {
      const { metadata, status, ...body } = backups[pick % backups.length];
      const { labels, annotations, ownerReferences, managedFields } = metadata;
      await admin.delete(resource, key());
      if (pick & 1) await admin.delete(Widget, key()).then(() => create('a', { child: given }));
      const kept = { ...(pick & 2 && { ownerReferences }), ...(pick & 4 && { managedFields }) };
      const spec = body.spec && { spec: { ...body.spec, clusterIP: undefined, clusterIPs: undefined } };
      await client.create(resource, { ...body, ...spec, metadata: { ...key(), labels, annotations, ...kept } });
    }

    await settle();
    for (const [index, { action, child, manager, whileDown, pick }] of steps.entries()) {
      const step = `step ${index}: ${action} ${JSON.stringify(child)}`;
      const client = admin.derive({ fieldManager: manager });
      const isDown = whileDown || action === 'restore' || action === 'restart';
      backups.push(await admin.get(resource, key(), { managedFields: true }));
      if (isDown) await run.stop();
      if (action === 'spec') await edit([{ op: 'replace', path: '/spec/child', value: (given = child) }]);
      if (action === 'restore') await restore(client, pick);
      await EDITS[action]?.(client, resource, backups.at(-1), child, pick).catch((error) => {
        if (!(error instanceof ApiError && error.code === 422)) throw error;
      });
      if (isDown) run = await start(options);
      await settle();

      const stored = await read(resource);
      expect(isMissing(given, stored), `${step}\n${JSON.stringify(stored)}`).toBe(false);
      const { uid } = (await read()).metadata;
      const owner = {
        apiVersion: 'example.com/v1',
        kind: 'Widget',
        name: 'a',
        uid,
        controller: true,
        blockOwnerDeletion: true,
      };
      const { annotations } = stored.metadata;
      const metadata = { ...given.metadata, ...key(), annotations, ownerReferences: [owner] };
      const judge = admin.derive({ fieldManager: 'shop/widgets' });
      const forced = await judge.apply(resource, { ...given, metadata }, { force: true, dryRun: true });
      expect(content(stored), step).toEqual(content(forced));
      const before = writes();
      await run.again();
      expect(writes(), step).toEqual(before);
    }
  }, 300_000);
});
