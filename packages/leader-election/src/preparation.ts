import type { Client, ObjectKey } from '@keelson/client';
import { locationOf } from '@keelson/client/internal';
import { pause, type Clock } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { checkLeaseAccess } from './access.js';
import { Fence } from './fence.js';
import { Namesakes } from './namesakes.js';
import type { ElectorOptions } from './options.js';
import type { Timings } from './timings.js';

interface Setting {
  /** The Lease's own. */
  readonly client: Client;
  readonly timings: Timings;
  readonly clock: Clock;
  readonly sharded?: boolean;
  onFailure(error: Error): void;
}

export interface Preparation {
  readonly key: Required<ObjectKey>;
  readonly fence: Fence;
  readonly namesakes: Namesakes | undefined;
  /** The number to bid with, which is at least `next`. Throws if this replica must not lead now. */
  qualify(next: number): Promise<number>;
}

/** Finds out where the Lease is and, for the fence, who this replica is. Rejects only on abort. */
export async function prepare(options: ElectorOptions, setting: Setting, signal: AbortSignal): Promise<Preparation> {
  const { name, namespace, fence: demanded, access = () => [] } = options;
  const { client, timings, clock, sharded } = setting;
  const { retryPeriodMs, requestTimeoutMs: timeoutMs } = timings;
  for (;;) {
    signal.throwIfAborted();
    try {
      const location = await locationOf(client, { signal });
      const key = { namespace: namespace ?? location.namespace, name };
      // One that could form a group and then not renew it would only keep the others out.
      if (sharded) await checkLeaseAccess(client, { ...key, sharded }, { signal, timeoutMs });
      const fence = new Fence({ client, lease: key, sharded, demanded, access, timeoutMs, clock });
      await fence.prepare(signal);
      const isGuessed = namespace === undefined && !location.inPod;
      const namesakes = isGuessed ? new Namesakes(client, key, timings, clock) : undefined;
      const qualify = async (next: number) => {
        const objection = await namesakes?.objection(signal);
        if (objection) throw Object.assign(new Error(objection), { reason: 'LeaseHeldElsewhere' });
        return fence.numberFrom(next, signal);
      };
      return { key, fence, namesakes, qualify };
    } catch (thrown) {
      if (!signal.aborted) setting.onFailure(toError(thrown));
      await pause(retryPeriodMs, signal, clock);
    }
  }
}
