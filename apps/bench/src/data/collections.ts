import { randomUUID } from 'node:crypto';
import type { ControlPlane } from '@keelson/testing';
import type { Item } from '../contenders/digest.js';
import type { Kind } from '../contenders/protocol.js';

const CONCURRENT_WRITES = 32;

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  const root = kind === 'pods' ? '/api/v1' : '/apis/bench.example.com/v1';
  return [root, namespace && `namespaces/${namespace}`, kind, name].filter(Boolean).join('/');
}

/** The objects as they are now. */
export async function listAll(plane: ControlPlane, kind: Kind, namespace?: string): Promise<Item[]> {
  const list = async (path: string) => (await plane.request<{ items: Item[] }>('GET', path)).items;
  // A consistent list is slow on an old etcd. The watch cache is as good once it has caught up with a write of ours.
  const [first] = await list(`${pathOf(kind, namespace)}?limit=1`);
  const { metadata } = await plane.request<Item>(
    'PATCH',
    pathOf(kind, first!.metadata.namespace, first!.metadata.name),
    {
      metadata: { annotations: { 'example.com/listed': randomUUID() } },
    },
  );
  return list(
    `${pathOf(kind, namespace)}?resourceVersion=${metadata.resourceVersion}&resourceVersionMatch=NotOlderThan`,
  );
}

export async function inParallel<T>(items: readonly T[], write: (item: T) => Promise<unknown>): Promise<void> {
  const rest = items.values();
  async function work(): Promise<void> {
    for (const item of rest) await write(item);
  }
  await Promise.all(Array.from({ length: CONCURRENT_WRITES }, work));
}
