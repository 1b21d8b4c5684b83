import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { onAbort } from '@keelson/lifecycle';
import { causesOf, toError } from '@keelson/lifecycle/internal';
import { loggedEvents, type EventRecorder, type Events } from './events/recorder.js';
import { describeForOwner, isStaleVersion, PassTimeoutError } from './failures.js';
import type { Filter } from './filter.js';
import type { ControllerOptions } from './options.js';
import { PassCreations, type CreationsHost } from './outside/create-once.js';
import type { Throttles } from './outside/throttles.js';
import type { OwedCleanups } from './owed-cleanups.js';
import { NotReadyError, PassChildren, type ChildrenHost } from './pass-children.js';
import { PassReads, type ReadsHost } from './pass-reads.js';
import type { PassScope } from './pass-scope.js';
import { GoneError, type ReconciledObject } from './reconciled-object.js';
import { reasonsOf } from './reasons.js';
import { isTerminal, requeueAfter, retryAfterOf, TerminalError, type Requeue } from './result.js';
import type { Outcome } from './status/standard.js';
import { createStatusWriter } from './status/writer.js';

export interface PassTools extends ChildrenHost, CreationsHost, ReadsHost {
  readonly options: ControllerOptions<KubeObject>;
  readonly informer: Informer;
  readonly recorder: EventRecorder | undefined;
  readonly finalizerNames: readonly string[];
  readonly throttles: Throttles;
  readonly owed: OwedCleanups;
  readonly filter: Filter;
  readonly serves: (resource: Resource) => boolean;
}

export const hasFinalizer = ({ finalizerNames }: Pick<PassTools, 'finalizerNames'>, { metadata }: Frozen<KubeObject>) =>
  finalizerNames.some((name) => metadata.finalizers?.includes(name));

/** One pass over one object: its finalizer, the author's function, and the status. */
export class Pass {
  readonly #reconciled: ReconciledObject;
  readonly #scope: PassScope;
  readonly #tools: PassTools;
  readonly #events: Events;
  readonly #isSelected: boolean;
  readonly #writer: ReturnType<typeof createStatusWriter>;

  constructor(reconciled: ReconciledObject, scope: PassScope, tools: PassTools) {
    const { options, filter, statusEndpoint } = tools;
    this.#reconciled = reconciled;
    this.#scope = scope;
    this.#tools = tools;
    this.#events = tools.recorder?.about(reconciled.object) ?? loggedEvents(scope.log);
    this.#isSelected = reconciled.place === 'cache' && filter.selects(reconciled.object);
    // The status of an object that is no longer selected may be another controller's by now.
    this.#writer = createStatusWriter(reconciled, statusEndpoint, {
      standard: this.#isSelected && options.standardStatus,
    });
  }

  async run(): Promise<Requeue | undefined> {
    const { cutOff, log } = this.#scope;
    let timedOut: Promise<void> | undefined;
    const unlisten = this.#writer.isStandard && onAbort(cutOff, () => void (timedOut = this.#reportTimeout()));
    try {
      return await this.#decide();
    } catch (error) {
      if (error instanceof GoneError) return undefined;
      // The first error is the one to report, and the retry writes the status again. But a terminal one has no retry.
      await this.#writer.finish(this.#outcomeOfFailure(toError(error))).catch((err: unknown) => {
        if (err instanceof GoneError) return;
        if (!isTerminal(error)) return cutOff.aborted || log.debug({ err }, 'could not write the status');
        this.#scope.enter('writing the status');
        throw err;
      });
      throw error;
    } finally {
      if (unlisten) unlisten();
      await timedOut;
    }
  }

  async #decide(): Promise<Requeue | undefined> {
    const { finalizerNames, informer, filter, owed } = this.#tools;
    const { object, place } = this.#reconciled;
    const isEnding = Boolean(object.metadata.deletionTimestamp) || place === 'gone';
    const isPaused = filter.isPaused(object);
    const invalid = this.#isSelected && !isPaused ? informer.whyInvalid(object) : undefined;
    if (invalid) this.#events.warning('InvalidObject', `not reconciled, as ${invalid}`);
    if (isPaused && place === 'gone') owed.settle(object);
    if (finalizerNames.length > 0 && isEnding) return isPaused ? undefined : this.#finalize('deleted');
    if (!isPaused && (await this.#isToBeReleased())) return this.#finalize('released');

    const isReconcilable = this.#isSelected && !isPaused && !invalid;
    if (finalizerNames.length > 0 && (isReconcilable || owed.has(object))) {
      const missing = finalizerNames.filter((name) => !object.metadata.finalizers?.includes(name));
      this.#scope.enter('adding the finalizer');
      if (missing.length > 0) await this.#setFinalizers((names) => [...names, ...missing]);
      owed.add(this.#reconciled.object);
    }
    if (invalid) {
      this.#scope.enter('validation');
      throw new TerminalError(`not reconciled, as ${invalid}`);
    }
    if (!isReconcilable) return undefined;
    const { requeue, outcome } = await this.#invoke('reconcile');
    await this.#writeStatus(outcome ?? (isEnding ? DELETING : RECONCILED));
    return requeue;
  }

  /** Nothing is destroyed on the word of a cache that may lag, nor for a selection that an invalid object only seems to fail. */
  async #isToBeReleased(): Promise<boolean> {
    const { options, informer, filter } = this.#tools;
    const { object, place } = this.#reconciled;
    if (!options.release || this.#isSelected || informer.whyInvalid(object)) return false;
    return place === 'unselected' || !filter.selects(await this.#reconciled.latest());
  }

  async #finalize(cause: 'deleted' | 'released'): Promise<Requeue | undefined> {
    const { options, finalizerNames, owed, pruner, holds, releaser } = this.#tools;
    const reconciled = this.#reconciled;
    const { finalizers = [] } = reconciled.object.metadata;
    const held = reconciled.place !== 'gone' && hasFinalizer(this.#tools, reconciled.object);
    if (!held && !owed.has(reconciled.object)) return undefined;
    // One that is released can be selected again.
    const settle = () => (cause === 'deleted' ? owed.settle(reconciled.object) : owed.forget(reconciled.object));
    // From here on the finalizer stands for the debt, so that a person can give up a clean-up by removing it.
    if (held) settle();
    const isCleanupOwed = options.finalizer && (!held || finalizers.includes(options.finalizer.name));
    const { requeue, outcome } = isCleanupOwed ? await this.#invoke('cleanup') : {};
    const isDone = !requeue && !outcome;
    this.#scope.enter('deleting children in other namespaces');
    if (isDone)
      await pruner.deleteDistantChildren(formatKey(reconciled.object.metadata), reconciled.client, this.#events);
    const willVanish = isDone && held && finalizers.every((name) => finalizerNames.includes(name));
    await this.#writeStatus(outcome ?? (willVanish ? undefined : DELETING));
    if (!isDone) return requeue;
    // A clean-up that returned only because it was cut off has not finished.
    this.#scope.cutOff.throwIfAborted();
    settle();
    this.#scope.enter('removing the finalizer');
    if (held) await this.#setFinalizers((names) => names.filter((name) => !finalizerNames.includes(name)));
    releaser?.consider(holds!.listedBy(reconciled.object));
    if (cause === 'released') this.#events.normal('Released', 'cleaned up and let go, as it is no longer selected');
    return undefined;
  }

  /** The whole list is sent, but conditionally, so another controller's entry is never lost or brought back. */
  #setFinalizers(change: (names: readonly string[]) => string[]): Promise<void> {
    return this.#reconciled.patch({
      metadata: { finalizers: change(this.#reconciled.object.metadata.finalizers ?? []) },
    });
  }

  /** `outcome` is there if a child, or a create of unknown outcome, keeps the pass from being ready. */
  async #invoke(step: 'reconcile' | 'cleanup'): Promise<{ requeue?: Requeue; outcome?: Outcome }> {
    const { options, throttles, holds, serves } = this.#tools;
    const [scope, events, { object }] = [this.#scope, this.#events, this.#reconciled];
    const children = new PassChildren(this.#tools, this.#reconciled, scope, events, step);
    const reads = new PassReads(this.#tools, this.#reconciled, scope, step);
    const reasons = reasonsOf(scope.causes, this.#reconciled.resource.kind, formatKey(object.metadata));
    const { status } = this.#writer;
    scope.enter(step);
    const throttle = throttles.of(object);
    throttle.check();
    const creations = new PassCreations(this.#tools, this.#reconciled, scope, throttle);
    const tools = { status, events, read: reads.read, serves, reasons };
    const context = scope.context(Object.assign(children.tools, creations.tools, tools));
    let result;
    try {
      result = await (step === 'cleanup'
        ? options.finalizer!.cleanup(object, context)
        : options.reconcile(object, context));
    } catch (error) {
      throttle.heed(error);
      if (!causesOf(error).some((cause) => cause instanceof NotReadyError)) throw error;
    }
    children.throwFailures();
    const [{ unready }, { waiting }] = [children, creations];
    scope.waitFor((waiting ?? unready)?.message);
    if (waiting) return { requeue: requeueAfter(waiting.afterMs), outcome: { ...UNKNOWN, message: waiting.message } };
    if (holds && step === 'reconcile' && !unready) await reads.dropOtherHolds();
    const verdict = unready?.failed ? CHILD_FAILED : WAITING;
    return {
      requeue: typeof result?.requeueAfterMs === 'number' ? result : undefined,
      outcome: unready && { ...verdict, message: unready.message },
    };
  }

  #writeStatus(outcome: Outcome | undefined): Promise<void> {
    this.#scope.enter('writing the status');
    return this.#writer.finish(outcome);
  }

  /** A stale version is an everyday event, and is retried at once: no reason to call a working object unready. */
  #outcomeOfFailure(error: Error): Outcome | undefined {
    const { step } = this.#scope;
    if (isStaleVersion(error)) return undefined;
    const terminal = causesOf(error).find((cause) => cause instanceof TerminalError);
    const pause = !terminal && retryAfterOf(error);
    if (pause) return { type: 'Reconciling', reason: 'RetryAfter', message: pause.message };
    if (!terminal) return { type: 'Reconciling', reason: 'ReconcileFailed', message: describeForOwner(step, error) };
    return {
      type: 'Stalled',
      reason: step === 'validation' ? 'InvalidObject' : 'TerminalError',
      message: terminal.message,
    };
  }

  /** The author's code may never return, and the pass's own client is dead by now. */
  #reportTimeout(): Promise<void> | undefined {
    const { cutOff, log } = this.#scope;
    if (!(cutOff.reason instanceof PassTimeoutError)) return undefined;
    const writer = createStatusWriter(this.#reconciled.withScope(this.#scope.uncut), this.#tools.statusEndpoint, {
      standard: true,
    });
    return writer
      .finish({ type: 'Reconciling', reason: cutOff.reason.reason, message: cutOff.reason.message })
      .catch((err: unknown) => log.debug({ err }, 'could not write the status'));
  }
}

const RECONCILED: Outcome = { type: 'Ready', reason: 'Reconciled' };
const DELETING: Outcome = { type: 'Reconciling', reason: 'Deleting' };
const WAITING: Outcome = { type: 'Reconciling', reason: 'WaitingForChild' };
const UNKNOWN: Outcome = { type: 'Reconciling', reason: 'OutcomeUnknown' };
const CHILD_FAILED: Outcome = { type: 'Stalled', reason: 'ChildFailed' };
