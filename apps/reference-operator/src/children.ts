import { ResourceNotServedError, type Client, type Resource } from '@keelson/manager';
import type { IPClaim } from './api.js';

/**
 * Deletes a claim's child of one kind, and resolves with whether it is gone. It asks the server, not the cache: the
 * address is handed out again once its claim has gone, and must show nowhere by then.
 */
export async function removeChild(client: Client, kind: Resource, claim: IPClaim): Promise<boolean> {
  try {
    const child = await client.find(kind, claim.metadata);
    if (!child?.metadata.ownerReferences?.some(({ uid }) => uid === claim.metadata.uid)) return true;
    await client.delete(kind, child.metadata, { preconditions: { uid: child.metadata.uid } });
    return !child.metadata.finalizers?.length;
  } catch (error) {
    if (error instanceof ResourceNotServedError) return true;
    throw error;
  }
}
