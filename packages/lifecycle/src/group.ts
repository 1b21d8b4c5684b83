import { checkOptions, option } from './options.js';
import type { FailurePolicy } from './policy.js';
import type { Prerequisite } from './prerequisite.js';
import type { Runnable, RunnableOptions } from './runnable.js';
import { startTogether, type Scope } from './scope.js';
import { Supervisor } from './supervisor.js';
import { resolveTelemetry, type Telemetry } from './telemetry.js';

export interface GroupOptions {
  /** For runnables that have no policy of their own. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  readonly telemetry?: Partial<Telemetry>;
}

/** Runnables that start and stop together. `Context` is what each gets on top of its signal, `ready` and log. */
export interface Group<Context = object> {
  /** Starts it at once if the group is running. The result can be another runnable's `needs`. */
  add(runnable: Runnable<Context>, options?: RunnableOptions): Prerequisite;
  /** Resolves when each runnable is ready or has first failed. A stopped group can be started again. */
  start(scope: Scope, context: Context): Promise<void>;
  /** Tells each runnable to finish, dependents first, and resolves when all have returned. */
  stop(): Promise<void>;
  /** Shows an idle group's runnables as `standby`, until it is next started or stopped. */
  standBy(): void;
}

export function createGroup<Context = object>(groupOptions: GroupOptions = {}): Group<Context> {
  checkOptions('createGroup', groupOptions, { onFailure: option.policy, telemetry: option.object });
  const telemetry = resolveTelemetry(groupOptions.telemetry);
  const members = new Map<string, Supervisor<Context>>();
  let running: { scope: Scope; context: Context } | undefined;
  let stopping: Promise<void> | undefined;
  let standingBy = false;

  async function stopMembers(): Promise<void> {
    const stops = new Map<Supervisor<Context>, Promise<void>>();
    // A runnable can need only what was added before it, so this order meets dependents first.
    for (const member of [...members.values()].reverse()) {
      const dependents = [...stops].filter(([other]) => other.needs.includes(member)).map(([, stop]) => stop);
      stops.set(member, dependents.length > 0 ? Promise.all(dependents).then(() => member.stop()) : member.stop());
    }
    await Promise.all(stops.values());
    for (const member of members.values()) member.rest('stopped');
  }

  return {
    add(runnable, options = {}) {
      const { name, run } = runnable ?? {};
      checkOptions(
        'runnable',
        { name, run },
        { name: option.required(option.text), run: option.required(option.function) },
      );
      const { needs, once, details } = runnable;
      checkOptions(
        `runnable "${name}"`,
        { needs, once, details },
        { needs: option.prerequisites, once: option.boolean, details: option.function },
      );
      checkOptions(`runnable "${name}"`, options, {
        onFailure: option.policy,
        critical: option.boolean,
        once: option.boolean,
        needs: option.prerequisites,
      });
      if (members.has(name)) throw new Error(`a runnable named "${name}" has already been added`);
      const onFailure = options.onFailure ?? groupOptions.onFailure ?? 'fail';
      const member = new Supervisor(runnable, { ...options, onFailure }, telemetry);
      members.set(name, member);
      if (running) member.launch(running.scope, running.context);
      else if (standingBy) member.rest('standby');
      return member;
    },

    async start(scope, context) {
      if (running || stopping) throw new Error('the group is still running: await stop() before starting it again');
      await startTogether(scope, telemetry, (gathering) => {
        standingBy = false;
        running = { scope, context };
        return [...members.values()].map((member) => member.launch(gathering, context));
      });
    },

    stop() {
      running = undefined;
      standingBy = false;
      return (stopping ??= stopMembers().finally(() => (stopping = undefined)));
    },

    standBy() {
      standingBy = true;
      for (const member of members.values()) member.rest('standby');
    },
  };
}
