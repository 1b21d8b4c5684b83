import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject } from '@keelson/client';
import type { Applier, Apply } from './apply/apply.js';
import type { EventRecorder, Events } from './events/recorder.js';
import type { ControllerOptions } from './options.js';
import type { OwedCleanups } from './owed-cleanups.js';
import type { PassScope } from './pass-scope.js';
import { isTerminal, TerminalError, type Requeue } from './result.js';
import type { StatusEndpoint } from './status/endpoint.js';
import { createStatusWriter } from './status/writer.js';
import { GoneError, type Subject } from './subject.js';

export interface PassTools {
  readonly options: ControllerOptions<KubeObject>;
  readonly informer: Informer;
  readonly applier: Applier;
  readonly recorder: EventRecorder | undefined;
  readonly statusEndpoint: StatusEndpoint;
  readonly owed: OwedCleanups;
}

export const hasFinalizer = ({ finalizer }: ControllerOptions<KubeObject>, { metadata }: Frozen<KubeObject>) =>
  finalizer !== undefined && (metadata.finalizers?.includes(finalizer.name) ?? false);

/** One pass over one object: its finalizer, the author's function, and the status. */
export async function runPass(subject: Subject, scope: PassScope, tools: PassTools): Promise<Requeue | undefined> {
  const { options, informer, owed } = tools;
  const { object, place } = subject;
  const invalid = place === 'cache' ? informer.whyInvalid(object) : undefined;
  if (invalid) eventsOf(object, tools, scope).warning('InvalidObject', `not reconciled, as ${invalid}`);
  try {
    if (options.finalizer && (object.metadata.deletionTimestamp || place === 'gone')) {
      return await finalize(subject, scope, tools);
    }
    const reconcilable = place === 'cache' && !invalid;
    if (options.finalizer && (reconcilable || owed.has(object))) {
      if (!hasFinalizer(options, object)) {
        scope.enter('adding the finalizer');
        await setFinalizers(subject, (names) => [...names, options.finalizer!.name]);
      }
      owed.add(subject.object);
    }
    if (invalid) {
      scope.enter('validation');
      throw new TerminalError(`not reconciled, as ${invalid}`);
    }
    return reconcilable ? await invoke('reconcile', subject, scope, tools) : undefined;
  } catch (error) {
    if (error instanceof GoneError) return undefined;
    throw error;
  }
}

async function finalize(subject: Subject, scope: PassScope, tools: PassTools): Promise<Requeue | undefined> {
  const { options, owed } = tools;
  const held = subject.place !== 'gone' && hasFinalizer(options, subject.object);
  if (!held && !owed.has(subject.object)) return undefined;
  // From here on the finalizer stands for the debt, so that a person can give up a clean-up by removing it.
  if (held) owed.settle(subject.object);
  const requeue = await invoke('cleanup', subject, scope, tools);
  if (requeue) return requeue;
  // A clean-up that returned only because it was cut off has not finished.
  scope.cutOff.throwIfAborted();
  owed.settle(subject.object);
  scope.enter('removing the finalizer');
  if (held) await setFinalizers(subject, (names) => names.filter((name) => name !== options.finalizer!.name));
  return undefined;
}

/** The whole list is sent, but conditionally, so another controller's entry is never lost or brought back. */
function setFinalizers(subject: Subject, change: (names: readonly string[]) => string[]): Promise<void> {
  return subject.patch({ metadata: { finalizers: change(subject.object.metadata.finalizers ?? []) } });
}

async function invoke(step: 'reconcile' | 'cleanup', subject: Subject, scope: PassScope, tools: PassTools) {
  const { options, applier, statusEndpoint } = tools;
  const { status, finish } = createStatusWriter(subject, statusEndpoint);
  const events = eventsOf(subject.object, tools, scope);
  const apply = (async (resource, child, { adopt = false } = {}) => {
    const settled = scope.beginWrite();
    return applier.apply({ subject, client: scope.client, events, resource, adopt, step }, child).finally(settled);
  }) as Apply;
  const context = scope.context({ apply, status, events });
  let result;
  scope.enter(step);
  try {
    result = await (step === 'cleanup'
      ? options.finalizer!.cleanup(subject.object, context)
      : options.reconcile(subject.object, context));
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
