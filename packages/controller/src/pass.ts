import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject, Resource } from '@keelson/client';
import type { Applier, Apply } from './apply/apply.js';
import type { EventRecorder, Events } from './events/recorder.js';
import type { ControllerOptions } from './options.js';
import type { OwedCleanups } from './owed-cleanups.js';
import type { PassScope } from './pass-scope.js';
import { isTerminal, TerminalError, type Requeue } from './result.js';
import type { StatusEndpoint } from './status/endpoint.js';
import { createStatusWriter } from './status/writer.js';
import { GoneError, type ReconciledObject } from './reconciled-object.js';

export interface PassTools {
  readonly options: ControllerOptions<KubeObject>;
  readonly informer: Informer;
  readonly applier: Applier;
  readonly recorder: EventRecorder | undefined;
  readonly statusEndpoint: StatusEndpoint;
  readonly owed: OwedCleanups;
  readonly serves: (resource: Resource) => boolean;
}

export const hasFinalizer = ({ finalizer }: ControllerOptions<KubeObject>, { metadata }: Frozen<KubeObject>) =>
  finalizer !== undefined && (metadata.finalizers?.includes(finalizer.name) ?? false);

/** One pass over one object: its finalizer, the author's function, and the status. */
export async function runPass(
  reconciled: ReconciledObject,
  scope: PassScope,
  tools: PassTools,
): Promise<Requeue | undefined> {
  const { options, informer, owed } = tools;
  const { object, place } = reconciled;
  const invalid = place === 'cache' ? informer.whyInvalid(object) : undefined;
  if (invalid) eventsOf(object, tools, scope).warning('InvalidObject', `not reconciled, as ${invalid}`);
  try {
    if (options.finalizer && (object.metadata.deletionTimestamp || place === 'gone')) {
      return await finalize(reconciled, scope, tools);
    }
    const reconcilable = place === 'cache' && !invalid;
    if (options.finalizer && (reconcilable || owed.has(object))) {
      if (!hasFinalizer(options, object)) {
        scope.enter('adding the finalizer');
        await setFinalizers(reconciled, (names) => [...names, options.finalizer!.name]);
      }
      owed.add(reconciled.object);
    }
    if (invalid) {
      scope.enter('validation');
      throw new TerminalError(`not reconciled, as ${invalid}`);
    }
    return reconcilable ? await invoke('reconcile', reconciled, scope, tools) : undefined;
  } catch (error) {
    if (error instanceof GoneError) return undefined;
    throw error;
  }
}

async function finalize(
  reconciled: ReconciledObject,
  scope: PassScope,
  tools: PassTools,
): Promise<Requeue | undefined> {
  const { options, owed } = tools;
  const held = reconciled.place !== 'gone' && hasFinalizer(options, reconciled.object);
  if (!held && !owed.has(reconciled.object)) return undefined;
  // From here on the finalizer stands for the debt, so that a person can give up a clean-up by removing it.
  if (held) owed.settle(reconciled.object);
  const requeue = await invoke('cleanup', reconciled, scope, tools);
  if (requeue) return requeue;
  // A clean-up that returned only because it was cut off has not finished.
  scope.cutOff.throwIfAborted();
  owed.settle(reconciled.object);
  scope.enter('removing the finalizer');
  if (held) await setFinalizers(reconciled, (names) => names.filter((name) => name !== options.finalizer!.name));
  return undefined;
}

/** The whole list is sent, but conditionally, so another controller's entry is never lost or brought back. */
function setFinalizers(reconciled: ReconciledObject, change: (names: readonly string[]) => string[]): Promise<void> {
  return reconciled.patch({ metadata: { finalizers: change(reconciled.object.metadata.finalizers ?? []) } });
}

async function invoke(step: 'reconcile' | 'cleanup', reconciled: ReconciledObject, scope: PassScope, tools: PassTools) {
  const { options, applier, statusEndpoint } = tools;
  const { status, finish } = createStatusWriter(reconciled, statusEndpoint);
  const events = eventsOf(reconciled.object, tools, scope);
  const apply = (async (resource, child, { adopt = false } = {}) => {
    const settled = scope.beginWrite();
    return applier.apply({ reconciled, client: scope.client, events, resource, adopt, step }, child).finally(settled);
  }) as Apply;
  const context = scope.context({ apply, status, events, serves: tools.serves });
  let result;
  scope.enter(step);
  try {
    result = await (step === 'cleanup'
      ? options.finalizer!.cleanup(reconciled.object, context)
      : options.reconcile(reconciled.object, context));
  } catch (error) {
    // The author's error is the one to report, and the retry writes the status again. But a terminal one has no retry.
    await finish().catch((err: unknown) => {
      if (isTerminal(error)) {
        scope.enter('writing the status');
        throw err;
      }
      if (!scope.cutOff.aborted) scope.log.debug({ err }, 'could not write the status');
    });
    throw error;
  }
  scope.enter('writing the status');
  await finish();
  return typeof result?.requeueAfterMs === 'number' ? result : undefined;
}

function eventsOf(object: Frozen<KubeObject>, { recorder }: PassTools, { log }: PassScope): Events {
  if (recorder) return recorder.about(object);
  return {
    normal: (reason, note) => log.info({ reason }, note),
    warning: (reason, note) => log.warn({ reason }, note),
  };
}
