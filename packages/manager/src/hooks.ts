import type { Hooks, Provided } from '@keelson/hooks';
import type { HookContext, HookOptions, ReplicatedHooks } from '@keelson/hooks/internal';
import type { ShardTerm } from '@keelson/leader-election';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Checkpoints } from './checkpoints.js';

const PER_TERM = ['beforeLeaderCacheSync', 'afterLeaderCacheSync', 'leadershipEnded'] as const;

type PerTerm = (typeof PER_TERM)[number];
type InShard<Name extends PerTerm> = Omit<Checkpoints[Name], 'term'> & { readonly term: ShardTerm };
type OnShard = HookOptions & { readonly runOn: 'shard' };

/** With `runOn: 'shard'`, a hook at a checkpoint of a term runs in each shard's term, and not in the leader's. */
export type ManagerHooks = Pick<Hooks<Checkpoints>, 'on' | 'provide'> & {
  on<Name extends PerTerm>(
    checkpoint: Name,
    name: string,
    handler: (context: HookContext & InShard<Name>) => unknown,
    options: OnShard,
  ): void;
  provide<Name extends PerTerm, Value>(
    checkpoint: Name,
    name: string,
    handler: (context: HookContext & InShard<Name>) => Value,
    options: OnShard,
  ): Provided<Awaited<Value>, InShard<Name>>;
};

/** Without sharding, a shard's hooks are the leader's. */
export function placeHooks(
  hooks: Hooks<Checkpoints>,
  ofShards: ReplicatedHooks<Checkpoints> | undefined,
): ManagerHooks {
  const place =
    (call: 'on' | 'provide') =>
    (checkpoint: keyof Checkpoints, name: string, handler: () => unknown, given: Partial<OnShard> = {}) => {
      if (!Object.hasOwn(Object(given), 'runOn'))
        return (hooks[call] as typeof hooks.on)(checkpoint, name, handler, given);
      const { runOn, ...options } = given;
      checkOptions(
        `hook "${name}"`,
        { runOn, checkpoint },
        { runOn: option.oneOf('shard'), checkpoint: option.oneOf(...PER_TERM) },
      );
      return runOn && ofShards
        ? ofShards.provide(checkpoint, name, handler, options)
        : (hooks[call] as typeof hooks.on)(checkpoint, name, handler, options);
    };
  return { on: place('on'), provide: place('provide') } as ManagerHooks;
}
