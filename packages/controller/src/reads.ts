import { InvalidObjectError, type Informer } from '@keelson/cache';
import type { Client, Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { nameSelector } from '@keelson/client/internal';

/** Like `informer.get`, but gives an invalid object too. */
export function readCached(informer: Informer, key: ObjectKey): Frozen<KubeObject> | undefined {
  try {
    return informer.get(key);
  } catch (error) {
    if (error instanceof InvalidObjectError) return error.object;
    throw error;
  }
}

/** A list by name, which needs no right but an informer's. */
export async function readLive(
  client: Client,
  resource: Resource,
  { namespace, name }: ObjectKey,
  { managedFields = false } = {},
): Promise<KubeObject | undefined> {
  const { items } = await client.list(resource, { namespace, fieldSelector: nameSelector(name), managedFields });
  return items[0];
}
