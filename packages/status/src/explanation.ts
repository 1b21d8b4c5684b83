import type { KeyStory } from '@keelson/lifecycle/internal';
import type { StatusSnapshot, Transition } from './snapshot.js';

/** The JSON of `/statusz?controller=…&key=…`. */
export interface Explanation extends Omit<KeyStory, 'state'> {
  readonly controller: string;
  readonly key: string;
  /** On `standby`, ask the `holder`. `not-running` is about the controller, and `message` says why. */
  readonly state: KeyStory['state'] | 'not-running';
  readonly holder?: string;
}

export function explanationOf(
  { holder, shards = [] }: Pick<StatusSnapshot, 'holder' | 'shards'>,
  component: Transition & { readonly name: string },
  key: string,
  story: KeyStory | undefined,
): Explanation {
  const subject = { controller: component.name, key };
  // While an unsharded replica has the Lease, there are no shards.
  if (story?.shard !== undefined)
    return { ...subject, ...story, holder: shards.length > 0 ? shards[story.shard]?.holder : holder };
  if (story) return { ...subject, ...story };
  if (component.state === 'standby') return { ...subject, state: 'standby', holder, passes: [] };
  const message = [`the controller is ${component.state}`, component.message].filter(Boolean).join(': ');
  return { ...subject, state: 'not-running', message, passes: [] };
}
