import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { onAbort } from '@keelson/lifecycle';
import { causesOf, toError } from '@keelson/lifecycle/internal';
import type { EventRecorder, Events } from './events/recorder.js';
import { describeForOwner, isStaleVersion, PassTimeoutError } from './failures.js';
import type { Filter } from './filter.js';
import type { ControllerOptions } from './options.js';
import type { OwedCleanups } from './owed-cleanups.js';
import { NotReadyError, PassChildren, type ChildrenHost } from './pass-children.js';
import type { PassScope } from './pass-scope.js';
import { GoneError, type ReconciledObject } from './reconciled-object.js';
import { reasonsOf } from './reasons.js';
import type { Read, References } from './references.js';
import { isTerminal, TerminalError, type Requeue } from './result.js';
import type { StatusEndpoint } from './status/endpoint.js';
import type { Outcome } from './status/standard.js';
import { createStatusWriter } from './status/writer.js';

export interface PassTools extends ChildrenHost {
  readonly options: ControllerOptions<KubeObject>;
  readonly informer: Informer;
  readonly recorder: EventRecorder | undefined;
  readonly statusEndpoint: StatusEndpoint;
  readonly owed: OwedCleanups;
  readonly filter: Filter;
  readonly references: References;
  readonly serves: (resource: Resource) => boolean;
}

export const hasFinalizer = ({ finalizer }: ControllerOptions<KubeObject>, { metadata }: Frozen<KubeObject>) =>
  finalizer !== undefined && (metadata.finalizers?.includes(finalizer.name) ?? false);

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
    this.#events = eventsOf(reconciled.object, tools, scope);
    this.#isSelected = reconciled.place === 'cache' && filter.selects(reconciled.object);
    // The status of an object that is no longer selected may be another controller's by now.
    this.#writer = createStatusWriter(reconciled, statusEndpoint, {
      standard: this.#isSelected && options.standardStatus,
    });
  }

  async run(): Promise<Requeue | undefined> {
    const { cutOff, log } = this.#scope;
    let timedOut: Promise<void> | undefined;
    const unlisten = this.#writer.isStandard && onAbort(cutOff, () => (timedOut = this.#reportTimeout()));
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
    const { options, informer, filter, owed } = this.#tools;
    const { object, place } = this.#reconciled;
    const isEnding = Boolean(object.metadata.deletionTimestamp) || place === 'gone';
    const isPaused = filter.isPaused(object);
    const invalid = this.#isSelected && !isPaused ? informer.whyInvalid(object) : undefined;
    if (invalid) this.#events.warning('InvalidObject', `not reconciled, as ${invalid}`);
    if (isPaused && place === 'gone') owed.settle(object);
    if (options.finalizer && isEnding) return isPaused ? undefined : this.#finalize('deleted');
    if (!isPaused && (await this.#isToBeReleased())) return this.#finalize('released');

    const isReconcilable = this.#isSelected && !isPaused && !invalid;
    if (options.finalizer && (isReconcilable || owed.has(object))) {
      const { name } = options.finalizer;
      this.#scope.enter('adding the finalizer');
      if (!hasFinalizer(options, object)) await this.#setFinalizers((names) => [...names, name]);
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
    const { options, owed } = this.#tools;
    const reconciled = this.#reconciled;
    const held = reconciled.place !== 'gone' && hasFinalizer(options, reconciled.object);
    if (!held && !owed.has(reconciled.object)) return undefined;
    // One that is released can be selected again.
    const settle = () => (cause === 'deleted' ? owed.settle(reconciled.object) : owed.forget(reconciled.object));
    // From here on the finalizer stands for the debt, so that a person can give up a clean-up by removing it.
    if (held) settle();
    const { requeue, outcome } = await this.#invoke('cleanup');
    const isDone = !requeue && !outcome;
    const willVanish = isDone && reconciled.object.metadata.finalizers?.length === 1;
    await this.#writeStatus(outcome ?? (willVanish ? undefined : DELETING));
    if (!isDone) return requeue;
    // A clean-up that returned only because it was cut off has not finished.
    this.#scope.cutOff.throwIfAborted();
    settle();
    this.#scope.enter('removing the finalizer');
    if (held) await this.#setFinalizers((names) => names.filter((name) => name !== options.finalizer!.name));
    if (cause === 'released') this.#events.normal('Released', 'cleaned up and let go, as it is no longer selected');
    return undefined;
  }

  /** The whole list is sent, but conditionally, so another controller's entry is never lost or brought back. */
  #setFinalizers(change: (names: readonly string[]) => string[]): Promise<void> {
    return this.#reconciled.patch({
      metadata: { finalizers: change(this.#reconciled.object.metadata.finalizers ?? []) },
    });
  }

  /** `outcome` is there if a child keeps the pass from being ready. */
  async #invoke(step: 'reconcile' | 'cleanup'): Promise<{ requeue?: Requeue; outcome?: Outcome }> {
    const { options, references, serves } = this.#tools;
    const [scope, events, { object }] = [this.#scope, this.#events, this.#reconciled];
    const children = new PassChildren(this.#tools, this.#reconciled, scope, events, step);
    const read = (async (resource: Resource, key: ObjectKey) => {
      const settled = scope.beginWrite();
      return references.read(object.metadata, scope.client, resource, key).finally(settled);
    }) as Read;
    const reasons = reasonsOf(scope.causes, this.#reconciled.resource.kind, formatKey(object.metadata));
    const { status } = this.#writer;
    const context = scope.context(Object.assign(children.tools, { status, events, read, serves, reasons }));
    let result;
    scope.enter(step);
    try {
      result = await (step === 'cleanup'
        ? options.finalizer!.cleanup(object, context)
        : options.reconcile(object, context));
    } catch (error) {
      if (!causesOf(error).some((cause) => cause instanceof NotReadyError)) throw error;
    }
    const { unready } = children;
    scope.waitFor(unready?.message);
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
const CHILD_FAILED: Outcome = { type: 'Stalled', reason: 'ChildFailed' };

function eventsOf(object: Frozen<KubeObject>, { recorder }: PassTools, { log }: PassScope): Events {
  if (recorder) return recorder.about(object);
  return {
    normal: (reason, note) => log.info({ reason }, note),
    warning: (reason, note) => log.warn({ reason }, note),
  };
}
