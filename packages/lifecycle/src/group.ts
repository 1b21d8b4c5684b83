import { AsyncResource } from 'node:async_hooks';
import { defer } from './deferred.js';
import { abortError } from './errors.js';
import { Instances } from './instances.js';
import { checkOptions, option } from './options.js';
import type { FailurePolicy } from './policy.js';
import type { Prerequisite } from './prerequisite.js';
import { checkRunnable, type Runnable, type RunnableOptions } from './runnable.js';
import { startTogether, type Launch, type Scope } from './scope.js';
import { checkNeeds } from './stages.js';
import { Supervisor } from './supervisor.js';
import { resolveTelemetry, type Telemetry } from './telemetry.js';

export interface GroupOptions {
  /** For runnables that have no policy of their own. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  /** Its place in the start of a larger program. A runnable that needs something of a later stage is refused. */
  readonly stage?: number;
  /** Once it has aborted, nothing more can be added. */
  readonly closed?: AbortSignal;
  readonly telemetry?: Partial<Telemetry>;
}

/** A runnable that has been added. It can be another's `needs`. */
export interface RunnableHandle extends Prerequisite {
  /**
   * Tells it to finish, and when it has returned, frees its name and all that it holds. Rejects while another runnable of
   * its group needs it. The runnable itself must not await this.
   */
  remove(): Promise<void>;
}

/** Runnables that start and stop together. `Context` is what each gets on top of its signal, `ready` and log. */
export interface Group<Context = object> {
  readonly size: number;
  /** Starts it at once if the group is running. */
  add(runnable: Runnable<Context>, options?: RunnableOptions): RunnableHandle;
  /** Resolves when each runnable is ready or has first failed. A stopped or paused group can be started again. */
  start(scope: Scope, context: Context): Promise<void>;
  /** Resolves when no work is in progress. Runnables that cannot pause are stopped, and run anew at the next `start`. */
  pause(): Promise<void>;
  /** Tells each runnable to finish, dependents first, and resolves when all have returned. */
  stop(): Promise<void>;
  /** Shows an idle group's runnables as `standby`, until it is next started or stopped. */
  standBy(): void;
}

type State<Context> =
  | { readonly type: 'idle' | 'standby' }
  /** A late member runs in the async context of the start too, and not in that of whoever added it. */
  | { readonly type: 'running'; launchLate(member: Supervisor<Context>): void }
  /** `due` holds the members that the next start has to launch. */
  | { readonly type: 'paused'; readonly resumed: AbortController; readonly due: Set<Supervisor<Context>> }
  | { readonly type: 'stopping'; readonly stopped: Promise<void> };

export function createGroup<Context = object>(groupOptions: GroupOptions = {}): Group<Context> {
  checkOptions('createGroup', groupOptions, {
    onFailure: option.policy,
    stage: option.count,
    closed: option.signal,
    telemetry: option.object,
  });
  const { stage, closed } = groupOptions;
  const telemetry = resolveTelemetry(groupOptions.telemetry);
  type Member = Supervisor<Context>;
  /** With the removal that is under way, if any. A member keeps its name until that is over. */
  const members = new Map<Member, Promise<void> | undefined>();
  const instances = new Instances<Member>();
  let state: State<Context> = { type: 'idle' };

  function add(runnable: Runnable<Context>, options: RunnableOptions = {}): RunnableHandle {
    checkRunnable(runnable, options);
    const { name } = runnable;
    if (closed?.aborted) throw new Error(`cannot add "${name}": the stop has begun`);
    if (telemetry.status.has(name) || [...members.keys()].some((other) => other.name === name)) {
      throw new Error(`a component named "${name}" has already been added: give this one another name`);
    }
    const needs = [...(runnable.needs ?? []), ...(options.needs ?? [])];
    if (stage) checkNeeds(`"${name}"`, stage, needs);

    const onFailure = options.onFailure ?? groupOptions.onFailure ?? 'fail';
    const member = new Supervisor(runnable, { ...options, needs, onFailure }, telemetry);
    members.set(member, undefined);
    if (state.type === 'running') state.launchLate(member);
    if (state.type === 'paused') state.due.add(member);
    if (state.type === 'paused' || state.type === 'standby') member.rest('standby');
    return { name, stage, whenReady: member.whenReady, remove: () => remove(member) };
  }

  function launch(member: Member, scope: Scope, context: Context): Launch {
    const started = defer();
    const run = { scope, context, markStarted: started.resolve };
    instances.join(member, (leaving) => member.supervise(run, leaving).finally(started.resolve));
    return { started: member.background ? Promise.resolve() : started.promise, describe: member.describe };
  }

  async function remove(member: Member): Promise<void> {
    if (!members.has(member) || members.get(member)) return members.get(member);
    const dependents = [...members].filter(([other, removal]) => !removal && other.dependsOn(member));
    if (dependents.length > 0) {
      throw new Error(`cannot remove "${member.name}" while "${dependents[0]![0].name}" needs it: remove that first`);
    }
    const removed = defer();
    const draining = [...members].flatMap(([other, removal]) => (removal && other.dependsOn(member) ? [removal] : []));
    members.set(member, removed.promise);
    if (draining.length > 0) await Promise.all(draining);
    await stopMember(member);
    members.delete(member);
    removed.resolve();
    member.release();
  }

  const stopMember = (member: Member) => instances.leave(member, abortError(`${member.name} is stopping`));

  /** A runnable can need only what was added before it, so the reverse order meets dependents first. */
  async function dependentsFirst(halt: (member: Member) => Promise<void>): Promise<void> {
    const halts = new Map<Member, Promise<void>>();
    for (const member of [...members.keys()].reverse()) {
      const dependents = [...halts].filter(([other]) => other.dependsOn(member)).map(([, halted]) => halted);
      halts.set(member, dependents.length > 0 ? Promise.all(dependents).then(() => halt(member)) : halt(member));
    }
    await Promise.all(halts.values());
  }

  async function start(scope: Scope, context: Context): Promise<void> {
    if (state.type === 'running' || state.type === 'stopping') {
      throw new Error('the group is still running: await stop() before starting it again');
    }
    const launchLate = AsyncResource.bind((member: Member) => launch(member, scope, context));
    await startTogether(scope, telemetry, (gathering) => {
      const paused = state.type === 'paused' ? state : undefined;
      state = { type: 'running', launchLate };
      paused?.resumed.abort();
      const due = [...members].filter(([member, removal]) => !removal && (paused?.due.has(member) ?? true));
      return due.map(([member]) => launch(member, gathering, context));
    });
  }

  async function pause(): Promise<void> {
    if (state.type !== 'running') return;
    const { resumed, due } = (state = { type: 'paused', resumed: new AbortController(), due: new Set<Member>() });
    await dependentsFirst(async (member) => {
      if (!instances.has(member)) return;
      const paused = member.pause(resumed.signal);
      if (paused) return paused;
      due.add(member);
      await stopMember(member);
      member.rest('standby');
    });
  }

  function stop(): Promise<void> {
    if (state.type === 'stopping') return state.stopped;
    const stopped = defer();
    state = { type: 'stopping', stopped: stopped.promise };
    void dependentsFirst(stopMember).then(() => {
      for (const member of members.keys()) member.rest('stopped');
      state = { type: 'idle' };
      stopped.resolve();
    });
    return stopped.promise;
  }

  function standBy(): void {
    if (state.type !== 'idle') return;
    state = { type: 'standby' };
    for (const member of members.keys()) member.rest('standby');
  }

  return {
    get size() {
      return members.size;
    },
    add,
    start,
    pause,
    stop,
    standBy,
  };
}
