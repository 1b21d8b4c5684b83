// Checked by the compiler, and never run. Each error is expected on the line of the field at fault.
import { PersistentVolumeClaimSpec } from '@keelson/schemas/claims';
import { LabelSelector } from '@keelson/schemas/metadata';
import { PodTemplateSpec } from '@keelson/schemas/pods';
import { ResourceRequirements } from '@keelson/schemas/resources';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import { createManager, defineResource, Deployment, PersistentVolumeClaim, Pod, Secret } from '../src/index.js';

const App = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'App',
  plural: 'apps',
  spec: z.object({
    template: PodTemplateSpec,
    selector: LabelSelector,
    claim: PersistentVolumeClaimSpec,
    limits: ResourceRequirements.pick({ limits: true }),
  }),
  status: z.object({ replicas: z.int() }),
});
const manager = createManager({ name: 'apps' });

manager.controller(App, {
  standardStatus: true,
  // @ts-expect-error: it is misspelt
  select: ({ spec }) => spec.clas === 'ours',
  async reconcile({ spec: { template, selector, claim } }, { apply, children, read, status, client }) {
    const web = await apply(Deployment, { spec: { selector, template } }, { keep: ['spec.replicas'] });
    await apply(PersistentVolumeClaim, { spec: claim }, { once: true, retain: true });
    await client.list(Pod, { labelSelector: selector });
    expectTypeOf(children(Deployment)).toEqualTypeOf<(typeof web)[]>();
    expectTypeOf((await read(Secret, { name: 'a' }))?.data?.password).toEqualTypeOf<string | undefined>();
    await apply(Deployment, {
      spec: {
        template: {
          spec: {
            containers: [
              {
                name: 'web',
                // @ts-expect-error: it is misspelt
                imge: 'nginx',
              },
            ],
          },
        },
      },
    });
    await apply(Deployment, web, {
      // @ts-expect-error: it is misspelt
      keep: ['spec.replica'],
    });
    await apply(Deployment, web, {
      // @ts-expect-error: it is misspelt
      recraete: true,
    });
    status.set({
      // @ts-expect-error: it is misspelt
      replica: 1,
    });
  },
});

manager.controller(App, {
  reconcile() {},
  // @ts-expect-error: it is misspelt
  standardStauts: true,
});

manager.controller(App, {
  metadataOnly: true,
  reconcile: (app) => void expectTypeOf(app).not.toHaveProperty('spec'),
});

manager.controller(App, {
  transform: ({ apiVersion, kind, metadata, spec }) => ({ apiVersion, kind, metadata, selector: spec.selector }),
  reconcile(app, { status }) {
    expectTypeOf(app).toHaveProperty('selector');
    status.set({ replicas: 1 });
  },
});
