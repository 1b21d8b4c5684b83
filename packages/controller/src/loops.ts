import type { ObjectKey } from '@keelson/client';
import { parseKey } from '@keelson/client/internal';
import type { ComponentDetails } from '@keelson/lifecycle';
import type { KeyStory } from '@keelson/lifecycle/internal';
import type { Loop } from './loop.js';
import type { Readings } from './metrics.js';
import type { Wiring } from './wiring.js';

const MAX_LISTED = 20;
const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

/** The runs of one controller, seen as one: there is a run for each shard that it holds, and otherwise one or none. */
export class Loops extends Set<Loop> implements Omit<Readings, 'concurrency'> {
  readonly depth: Readings['depth'] = (priority) => sum([...this].map(({ workers }) => workers.queue.depth(priority)));
  readonly runningMs = (): number[] => [...this].flatMap(({ workers }) => workers.runningMs());

  readonly troubles: Readings['troubles'] = () => {
    const all = [...this].map((loop) => loop.troubles());
    const total = (name: keyof (typeof all)[number]) => sum(all.map((each) => each[name]));
    return {
      failing: total('failing'),
      givenUp: total('givenUp'),
      hotLoops: total('hotLoops'),
      fights: all[0]?.fights ?? 0,
    };
  };

  trigger(key: ObjectKey): void {
    for (const loop of this) loop.trigger(key);
  }

  details(): ComponentDetails {
    return [...this].map((loop) => loop.details()).reduce(mergeDetails, {});
  }

  async explain(key: string, { view }: Wiring): Promise<KeyStory | undefined> {
    if (!view.isSharded) return [...this][0]?.explain(key);
    const shard = await view.shardOf(parseKey(key));
    const story = [...this].find((loop) => loop.shard === shard)?.explain(key);
    if (shard === undefined) return { state: 'unknown', message: 'it does not exist', passes: [] };
    return { ...(story ?? { state: 'standby', passes: [] }), shard };
  }
}

function mergeDetails(a: ComponentDetails, b: ComponentDetails): ComponentDetails {
  const merged: Record<string, unknown> = { ...a, ...b };
  for (const name of ['queueDepth', 'failingKeys', 'givenUpKeys'] as const) {
    if (name in a) merged[name] = a[name]! + (b[name] ?? 0);
  }
  for (const name of ['active', 'failing', 'hotLoops'] as const) {
    if (name in a) merged[name] = [...a[name]!, ...(b[name] ?? [])].slice(0, MAX_LISTED);
  }
  if (a.nextPassInMs !== undefined) merged.nextPassInMs = Math.min(a.nextPassInMs, b.nextPassInMs ?? Infinity);
  return merged;
}
