import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '@keelson/testing';
import type { Kind } from '../contenders/protocol.js';
import type { Sizes } from '../sizes.js';
import { inParallel, pathOf } from './collections.js';
import { pod, podStatus } from './pods.js';
import { widget, widgetCrd } from './widgets.js';

/** All the objects of a kind, or those in one namespace. */
export type Need = Kind | `widgets/${'tiny' | 'small' | 'batch' | 'long'}` | 'pods/small';

interface Placement {
  readonly kind: Kind;
  readonly namespace: string;
  readonly index: number;
}

const SERVED_LIMIT_MS = 180_000;

/** Fills the control plane with what is needed, and no more. */
export async function seed(plane: ControlPlane, needs: Need[], sizes: Sizes, say: (line: string) => void) {
  const placements = [
    ...place('widgets', ['tiny', 'small', 'batch', 'long'], sizes),
    ...place('pods', ['small'], sizes),
  ].filter(({ kind, namespace }) => needs.includes(kind) || needs.includes(`${kind}/${namespace}` as Need));
  await create(plane, placements, say);
  // The server turns lists away while it fills its watch cache, and no contender should be the one to wait for that.
  for (const kind of ['widgets', 'pods'] as const)
    await whenServed(plane, `${pathOf(kind, 'default')}?resourceVersion=0`);
}

function place(kind: Kind, reserved: (keyof Sizes)[], sizes: Sizes): Placement[] {
  const namespaces: string[] = reserved.flatMap((name) => Array<string>(sizes[name]).fill(name));
  while (namespaces.length < sizes[kind]) namespaces.push(`team-${Math.floor(namespaces.length / 600)}`);
  return namespaces.map((namespace, index) => ({ kind, namespace, index }));
}

async function create(plane: ControlPlane, placements: Placement[], say: (line: string) => void): Promise<void> {
  await plane.installCrds(widgetCrd({ statusSubresource: false }));
  const namespaces = [...new Set(placements.map(({ namespace }) => namespace))];
  await inParallel(namespaces, (name) => plane.request('POST', '/api/v1/namespaces', { metadata: { name } }));

  let done = 0;
  await inParallel(placements, async ({ kind, namespace, index }) => {
    const object = kind === 'pods' ? pod(index) : widget(index);
    const manager = kind === 'pods' ? 'kube-controller-manager' : ['helm', 'argocd-controller', 'kubectl'][index % 3];
    await plane.request('POST', `${pathOf(kind, namespace)}?fieldManager=${manager}&fieldValidation=Ignore`, object);
    if (kind === 'pods') {
      const path = `${pathOf(kind, namespace, object.metadata.name)}/status?fieldManager=kubelet&fieldValidation=Ignore`;
      await plane.request('PUT', path, { ...object, status: podStatus(index, 0) });
    }
    if (++done % 2_500 === 0 || done === placements.length) say(`seeded ${done} of ${placements.length} objects`);
  });

  await plane.installCrds(widgetCrd({ statusSubresource: true }));
  const first = placements.find(({ kind }) => kind === 'widgets');
  if (first) await whenServed(plane, `${pathOf('widgets', first.namespace, widget(first.index).metadata.name)}/status`);
}

async function whenServed(plane: ControlPlane, path: string): Promise<void> {
  for (const deadline = performance.now() + SERVED_LIMIT_MS; ; await sleep(50)) {
    try {
      return void (await plane.request('GET', path));
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
  }
}
