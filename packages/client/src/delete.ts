import type { Client } from './client.js';
import { ConflictError, ForbiddenError, NotFoundError } from './errors.js';
import type { ObjectKey, ObjectMeta } from './object.js';
import type { DeleteOptions } from './request-options.js';
import { resourceName, type Resource } from './resource.js';
import { sendWrite, type WriteChannel } from './write.js';

/** Unless a delete names a policy, the server orphans the pods of these kinds. For all others it collects dependents. */
const ORPHANING_BY_DEFAULT = ['jobs.batch', 'replicationcontrollers'];
/** How the server records the policy of a deletion that is under way. A delete that names another replaces them. */
const POLICY_FINALIZERS = ['orphan', 'foregroundDeletion'];
const MAX_ATTEMPTS = 5;

type Key = ObjectKey & Partial<Pick<ObjectMeta, 'uid' | 'finalizers'>>;

/** Resolves with false when there was no such object. */
export async function deleteObject(
  client: Pick<Client, 'find'>,
  channel: WriteChannel,
  resource: Resource,
  key: Key,
  given: DeleteOptions,
): Promise<boolean> {
  const { gracePeriodSeconds, dryRun, signal, timeoutMs } = given;
  const { uid = key.uid, resourceVersion } = given.preconditions ?? {};

  async function send(propagationPolicy: DeleteOptions['propagationPolicy'], version = resourceVersion) {
    const preconditions = { uid, resourceVersion: version };
    // With a body, the server ignores the query.
    const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ['All'] : undefined };
    try {
      await sendWrite(channel, { verb: 'delete', resource, namespace: key.namespace, name: key.name }, { body }, given);
      return true;
    } catch (error) {
      if (error instanceof NotFoundError) return false;
      throw uid === given.preconditions?.uid ? error : explainKeyUid(error, uid);
    }
  }

  if (given.propagationPolicy || !ORPHANING_BY_DEFAULT.includes(resourceName(resource))) {
    return send(given.propagationPolicy);
  }
  for (let attempt = 1; ; attempt++) {
    // The right to delete is enough: without the right to get, the key is all that is known of the object.
    const stored = await client.find(resource, key, { signal, timeoutMs }).catch((error: unknown) => {
      if (!(error instanceof ForbiddenError)) throw error;
    });
    const { finalizers = [] } = stored?.metadata ?? key;
    const policy = finalizers.some((name) => POLICY_FINALIZERS.includes(name)) ? undefined : 'Background';
    if (!stored || resourceVersion !== undefined || (uid && uid !== stored.metadata.uid)) return send(policy);
    try {
      // Conditional on what was read, since an orphaning may begin in between.
      return await send(policy, stored.metadata.resourceVersion);
    } catch (error) {
      if (!(error instanceof ConflictError) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/** Whoever passes an owner's metadata, to name its namesake child, has not asked for a precondition. */
function explainKeyUid(error: unknown, uid: string | undefined): unknown {
  if (!(error instanceof ConflictError) || !uid || !error.message.includes(uid)) return error;
  const advice = "the key's uid is a precondition: to delete whatever has that name, pass only { namespace, name }";
  return new ConflictError(`${error.message} (${advice})`, error);
}
