// The policy judges by the API server's own cached copy of the Lease. That copy can lag, and it freezes for good when the
// last policy that reads Leases is deleted. So nothing about the fence is assumed: dry runs ask the server.
import { ApiError, ForbiddenError, isOutage, Lease, type Access, type Client, type ObjectKey } from '@keelson/client';
import { pause, type Clock } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { leaseAccess } from './access.js';
import { FENCE_MESSAGE, fenceKeyOf } from './fence-policy.js';
import { proveImpersonation, type Impersonation } from './impersonation.js';

export type FenceState =
  /** The writes of every earlier term are refused. */
  | { readonly type: 'enforced' }
  /** No fence is installed or usable, and none was demanded. */
  | { readonly type: 'unfenced'; readonly why: string }
  /** It is installed or demanded, and does not work. */
  | { readonly type: 'not enforced'; readonly error: Error }
  /** The term's own writes are refused. */
  | { readonly type: 'locked out' };

export interface FenceOptions {
  readonly client: Client;
  readonly lease: Required<ObjectKey>;
  /** Whether the terms are those of a group, which have a policy of their own. */
  readonly sharded?: boolean;
  /** The `fence` option. */
  readonly demanded: boolean | undefined;
  readonly access: () => readonly Access[];
  readonly timeoutMs: number;
  readonly clock: Clock;
}

/** Each look at the fence leaves a refusal in the audit log, so looks grow as rare as this many retry periods. */
export const PERIODS_BETWEEN_INSPECTIONS = 15;
/** Below every term, so any policy that sees a Lease refuses it. */
const BEFORE_ALL_TERMS = -1;
/** `leaseTransitions` is an int32. */
const MAX_TERM = 2 ** 31 - 1;
const PATIENCE_MS = 1_000;
const PROBE_PERIOD_MS = 10;

/** What one campaign and its term know of the fence. */
export class Fence {
  readonly #options: FenceOptions;
  /** Or why there is none. */
  #impersonation: Impersonation | string = 'fence is false';
  #wasSeen = false;

  constructor(options: FenceOptions) {
    this.#options = options;
  }

  /** For a term's writes. A person's kubeconfig may impersonate anyone, which is no sign that it was meant to. */
  headersOf(term: number, seat?: number | string): Record<string, string | string[]> {
    const impersonation = this.#impersonation;
    if (typeof impersonation === 'string') return {};
    const isUsed = this.#options.demanded ?? (impersonation.isServiceAccount || this.#wasSeen);
    return isUsed ? impersonation.headersOf(seat === undefined ? term : `${term}:${seat}`) : {};
  }

  /** Finds out whether writes can carry a term. If they cannot, a demanded fence throws. */
  async prepare(signal: AbortSignal): Promise<void> {
    const { client, lease, sharded, demanded, access, timeoutMs } = this.#options;
    if (demanded === false) return;
    try {
      this.#impersonation = await proveImpersonation(
        client,
        fenceKeyOf(lease, sharded),
        [...leaseAccess(lease), ...access()],
        {
          signal,
          timeoutMs,
        },
      );
    } catch (error) {
      if (demanded || signal.aborted || isOutage(error)) throw error;
      this.#impersonation = toError(error).message;
    }
  }

  /** The rights that were missing may have come since. */
  async prepareAgain(signal: AbortSignal): Promise<void> {
    if (typeof this.#impersonation === 'string') await this.prepare(signal);
  }

  /** The number to bid with: `next`, unless the server's copy of the Lease is ahead and would refuse that term's writes. */
  async numberFrom(next: number, signal: AbortSignal): Promise<number> {
    const refuses = (term: number) => this.#refuses(term, signal);
    if (!(await refuses(next))) return next;
    let [refused, admitted] = [next, MAX_TERM];
    while (admitted - refused > 1) {
      const middle = Math.min(2 * refused + 1, Math.floor((refused + admitted) / 2));
      if (await refuses(middle)) refused = middle;
      else admitted = middle;
    }
    // `admitted` is the number in that copy, which some earlier term had.
    return admitted + 1;
  }

  /** As `inspect`, but gives an installed policy a second to see the new term, so that the fence stands before it begins. */
  async awaitEnforced(term: number, signal: AbortSignal): Promise<FenceState> {
    const { clock } = this.#options;
    const deadline = clock.now() + PATIENCE_MS;
    for (let tries = 1; ; tries++) {
      const state = await this.#judgeEarlierTerms(term, signal).catch((cause: unknown) =>
        this.#notEnforced(toError(cause).message, cause),
      );
      if (state.type !== 'not enforced' || signal.aborted || clock.now() >= deadline) return state;
      await pause(PROBE_PERIOD_MS * tries, signal, clock);
    }
  }

  /** Policies and rights come and go during a term. Rejects if the server gives no answer. */
  async inspect(term: number, signal: AbortSignal): Promise<FenceState> {
    try {
      await this.prepareAgain(signal);
      return (await this.#refuses(term, signal)) ? { type: 'locked out' } : await this.#judgeEarlierTerms(term, signal);
    } catch (error) {
      if (isOutage(error)) throw error;
      return this.#notEnforced(toError(error).message, error);
    }
  }

  async #judgeEarlierTerms(term: number, signal: AbortSignal): Promise<FenceState> {
    if (await this.#refuses(term - 1, signal)) return { type: 'enforced' };
    if (term > 0 && (await this.#refuses(BEFORE_ALL_TERMS, signal))) {
      return this.#notEnforced(
        'its copy of the Lease is behind, and if the policy was installed anew, stays so until it restarts',
      );
    }
    const why = typeof this.#impersonation === 'string' ? this.#impersonation : 'the fence policy is not installed';
    return this.#options.demanded ? this.#notEnforced(why) : { type: 'unfenced', why };
  }

  #notEnforced(why: string, cause?: unknown): FenceState {
    const error = new Error(`the API server does not refuse the writes of past terms: ${why}`, { cause });
    return { type: 'not enforced', error: Object.assign(error, { reason: 'FenceNotEnforced' }) };
  }

  /** Whether the fence refuses a write of that term. A create needs no version, and every elector has the right to it. */
  async #refuses(term: number, signal: AbortSignal): Promise<boolean> {
    const { client, lease, sharded, timeoutMs } = this.#options;
    if (typeof this.#impersonation === 'string') return false;
    // Either is refused exactly if the server's copy of the Lease has a higher number.
    const asTerm = client.derive({ writeHeaders: this.#impersonation.headersOf(sharded ? `${term + 1}:none` : term) });
    try {
      await asTerm.create(Lease, { metadata: lease }, { dryRun: true, signal, timeoutMs });
    } catch (error) {
      if (!(error instanceof ApiError) || isOutage(error)) throw error;
      if (error.message.includes(FENCE_MESSAGE)) return (this.#wasSeen = true);
      // A right may have been taken away.
      if (error instanceof ForbiddenError) await this.prepare(signal);
    }
    return false;
  }
}
