import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '@keelson/testing';
import type { Kind } from '../contenders/protocol.js';
import { CACHE_DIRECTORY } from '../paths.js';
import type { Sizes } from '../sizes.js';
import { inParallel, pathOf } from './collections.js';
import { pod, podStatus } from './pods.js';
import { widget, widgetCrd } from './widgets.js';

/** All the objects of a kind, or those in one namespace. */
export type Need = Kind | `widgets/${'tiny' | 'small' | 'batch'}` | 'pods/small';

interface Placement {
  readonly kind: Kind;
  readonly namespace: string;
  readonly index: number;
}

/** Below this, seeding is quicker than the restart that a stored copy needs. */
const WORTH_KEEPING = 3_000;
const CRD_CHANGE_TRIES = 600;

/** Fills the control plane. A large store is kept, and restored by later runs that need the same objects. */
export async function seed(plane: ControlPlane, needs: Need[], sizes: Sizes, say: (line: string) => void) {
  const placements = [
    ...place('widgets', ['tiny', 'small', 'batch'], sizes),
    ...place('pods', ['small'], sizes),
  ].filter(({ kind, namespace }) => needs.includes(kind) || needs.includes(`${kind}/${namespace}` as Need));
  const kept = join(CACHE_DIRECTORY, `etcd-${await fingerprint(plane, placements)}`);
  if (existsSync(kept)) {
    say(`restoring ${placements.length} objects from ${kept}`);
    return plane.restoreEtcd({ directory: kept });
  }
  await create(plane, placements, say);
  if (placements.length < WORTH_KEEPING) return;
  await mkdir(CACHE_DIRECTORY, { recursive: true });
  const partial = await mkdtemp(`${kept}-partial-`);
  try {
    await cp((await plane.snapshotEtcd()).directory, partial, { recursive: true });
    if (!existsSync(kept)) await rename(partial, kept);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

function place(kind: Kind, reserved: (keyof Sizes)[], sizes: Sizes): Placement[] {
  const namespaces: string[] = reserved.flatMap((name) => Array<string>(sizes[name]).fill(name));
  while (namespaces.length < sizes[kind]) namespaces.push(`team-${Math.floor(namespaces.length / 600)}`);
  return namespaces.map((namespace, index) => ({ kind, namespace, index }));
}

async function fingerprint(plane: ControlPlane, placements: Placement[]): Promise<string> {
  const samples = Array.from({ length: 100 }, (_, index) => [widget(index), pod(index), podStatus(index, 0)]);
  const inputs = [await plane.request('GET', '/version'), widgetCrd({ statusSubresource: true }), samples, placements];
  return createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 16);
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
  for (let tries = 1; first; tries++) {
    try {
      await plane.request('GET', `${pathOf('widgets', first.namespace, widget(first.index).metadata.name)}/status`);
      return;
    } catch (error) {
      if (tries === CRD_CHANGE_TRIES) throw error;
      await sleep(50);
    }
  }
}
