import type { Frozen, KubeObject } from '@keelson/client';
import type { Applier, Apply } from './apply.js';
import type { EventRecorder, Events } from './events.js';
import type { BaseContext, ControllerOptions } from './options.js';
import { isTerminal, type Requeue } from './result.js';
import { createStatusWriter } from './status.js';
import { GoneError, type Subject } from './subject.js';

export interface PassTools {
  readonly options: ControllerOptions<KubeObject>;
  readonly applier: Applier;
  readonly recorder: EventRecorder | undefined;
}

/** One pass over one object: its finalizer, the author's function, and the status. */
export async function runPass(subject: Subject, base: BaseContext, tools: PassTools): Promise<Requeue | undefined> {
  const { finalizer } = tools.options;
  const finalizers = () => subject.object.metadata.finalizers ?? [];
  const held = finalizer !== undefined && finalizers().includes(finalizer.name);
  try {
    if (!finalizer || !subject.object.metadata.deletionTimestamp) {
      if (finalizer && !held) await subject.patch({ metadata: { finalizers: [...finalizers(), finalizer.name] } });
      return await invoke('reconcile', subject, base, tools);
    }
    if (!held) return undefined;
    const requeue = await invoke('cleanup', subject, base, tools);
    // The whole list is sent, but conditionally, so another controller's entry is never lost or brought back.
    if (!requeue)
      await subject.patch({ metadata: { finalizers: finalizers().filter((name) => name !== finalizer.name) } });
    return requeue;
  } catch (error) {
    if (error instanceof GoneError) return undefined;
    throw error;
  }
}

async function invoke(step: 'reconcile' | 'cleanup', subject: Subject, base: BaseContext, tools: PassTools) {
  const { options, applier, recorder } = tools;
  const { status, finish } = createStatusWriter(subject);
  const apply = ((resource, child, given) =>
    applier.apply({ subject, client: base.client, resource, adopt: given?.adopt ?? true, step }, child)) as Apply;
  const context = { ...base, apply, status, events: eventsOf(subject.object, recorder, base) };
  let result;
  try {
    result = await (step === 'cleanup'
      ? options.finalizer!.cleanup(subject.object, context)
      : options.reconcile(subject.object, context));
  } catch (error) {
    // The author's error is the one to report, and the retry writes the status again. But a terminal one has no retry.
    await finish().catch((err: unknown) => {
      if (isTerminal(error)) throw err;
      if (!base.signal.aborted) base.log.debug({ err }, 'could not write the status');
    });
    throw error;
  }
  await finish();
  return typeof result?.requeueAfterMs === 'number' ? result : undefined;
}

function eventsOf(object: Frozen<KubeObject>, recorder: EventRecorder | undefined, { log }: BaseContext): Events {
  if (recorder) return recorder.about(object);
  return {
    normal: (reason, note) => log.info({ reason }, note),
    warning: (reason, note) => log.warn({ reason }, note),
  };
}
