import type { Frozen, KubeObject } from '@keelson/client';
import type { Applier, Apply } from './apply.js';
import type { EventRecorder, Events } from './events.js';
import type { ControllerOptions } from './options.js';
import { createContext, type PassScope } from './pass-context.js';
import { isTerminal, type Requeue } from './result.js';
import { createStatusWriter } from './status.js';
import { GoneError, type Subject } from './subject.js';

export interface PassTools {
  readonly options: ControllerOptions<KubeObject>;
  readonly applier: Applier;
  readonly recorder: EventRecorder | undefined;
}

/** One pass over one object: its finalizer, the author's function, and the status. */
export async function runPass(subject: Subject, scope: PassScope, tools: PassTools): Promise<Requeue | undefined> {
  const { finalizer } = tools.options;
  const finalizers = () => subject.object.metadata.finalizers ?? [];
  const held = finalizer !== undefined && finalizers().includes(finalizer.name);
  try {
    if (!finalizer || !subject.object.metadata.deletionTimestamp) {
      if (finalizer && !held) await subject.patch({ metadata: { finalizers: [...finalizers(), finalizer.name] } });
      return await invoke('reconcile', subject, scope, tools);
    }
    if (!held) return undefined;
    const requeue = await invoke('cleanup', subject, scope, tools);
    // The whole list is sent, but conditionally, so another controller's entry is never lost or brought back.
    if (!requeue)
      await subject.patch({ metadata: { finalizers: finalizers().filter((name) => name !== finalizer.name) } });
    return requeue;
  } catch (error) {
    if (error instanceof GoneError) return undefined;
    throw error;
  }
}

async function invoke(step: 'reconcile' | 'cleanup', subject: Subject, scope: PassScope, tools: PassTools) {
  const { options, applier, recorder } = tools;
  const { status, finish } = createStatusWriter(subject);
  const apply = ((resource, child, given) =>
    applier.apply({ subject, client: scope.client, resource, adopt: given?.adopt ?? true, step }, child)) as Apply;
  const context = createContext(scope, { apply, status, events: eventsOf(subject.object, recorder, scope) });
  let result;
  try {
    result = await (step === 'cleanup'
      ? options.finalizer!.cleanup(subject.object, context)
      : options.reconcile(subject.object, context));
  } catch (error) {
    // The author's error is the one to report, and the retry writes the status again. But a terminal one has no retry.
    await finish().catch((err: unknown) => {
      if (isTerminal(error)) throw err;
      if (!scope.cutOff.aborted) scope.log.debug({ err }, 'could not write the status');
    });
    throw error;
  }
  await finish();
  return typeof result?.requeueAfterMs === 'number' ? result : undefined;
}

function eventsOf(object: Frozen<KubeObject>, recorder: EventRecorder | undefined, { log }: PassScope): Events {
  if (recorder) return recorder.about(object);
  return {
    normal: (reason, note) => log.info({ reason }, note),
    warning: (reason, note) => log.warn({ reason }, note),
  };
}
