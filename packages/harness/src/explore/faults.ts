import type { Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';

/** One of the operator's writes, or a call that `createOnce` makes. Its `id` is the same in each run: `2:PATCH tickets/status:1` is the first of step 2. */
export interface Point {
  readonly id: string;
  readonly text: string;
  readonly isCall?: boolean;
}

/** A step of a scenario is what it does up to a `settled()`. Step 0 is the operator's start. */
export type Disturbance =
  | { readonly type: 'none' | 'restart' }
  | { readonly type: 'crash' | 'lost-reply' | 'late-write' | 'slow-reply'; readonly at: Point }
  | { readonly type: 'stale'; readonly step: number; readonly resource: Resource }
  | { readonly type: 'away'; readonly step: number };

/** What an undisturbed run has shown of a scenario. */
export interface Course {
  readonly writes: readonly Point[];
  /** For each step that changed something, the kinds that it changed. */
  readonly steps: ReadonlyMap<number, readonly Resource[]>;
}

export function disturbancesOf({ writes, steps }: Course, isWatched: (resource: Resource) => boolean): Disturbance[] {
  return [
    ...writes.flatMap((at) => (['crash', 'lost-reply', 'late-write'] as const).map((type) => ({ type, at }))),
    ...writes.filter(({ isCall }) => isCall).map((at) => ({ type: 'slow-reply' as const, at })),
    ...[...steps].flatMap(([step, kinds]): Disturbance[] => [
      ...kinds.filter(isWatched).map((resource) => ({ type: 'stale' as const, step, resource })),
      { type: 'away', step },
    ]),
  ];
}

export function idOf(fault: Disturbance): string {
  if ('at' in fault) return `${fault.type}:${fault.at.id}`;
  if (fault.type === 'stale') return `stale:${fault.step}:${resourceName(fault.resource)}`;
  return fault.type === 'away' ? `away:${fault.step}` : fault.type;
}

export function describe(fault: Disturbance): string {
  switch (fault.type) {
    case 'none':
      return 'with no fault at all';
    case 'restart':
      return 'after a restart at the end';
    case 'crash':
      return `after a crash just after ${fault.at.text}`;
    case 'lost-reply':
      return `when the reply to ${fault.at.text} is lost`;
    case 'slow-reply':
      return `when the object is edited while the reply to ${fault.at.text} is on its way`;
    case 'late-write':
      return `after a crash, when ${fault.at.text} arrives under the next leader`;
    case 'stale':
      return `when the watch of ${fault.resource.kind} lags through step ${fault.step}`;
    case 'away':
      return `when the operator is down through step ${fault.step}`;
  }
}
