import { isDeepStrictEqual } from 'node:util';
import {
  readDetails,
  type ComponentDeclaration,
  type ComponentReporter,
  type ComponentState,
  type EventLoopState,
  type Leadership,
  type PassedCheckpoint,
  type ShardHolding,
  type StatusReporter,
} from '@keelson/lifecycle/internal';
import { causeText, describeCause } from './cause.js';
import { explanationOf, type Explanation } from './explanation.js';
import type { ComponentSnapshot, Transition, StateName, StatusSnapshot } from './snapshot.js';

const MAX_CHECKPOINTS = 64;
/** This many checkpoints outside any term, from the first on, are never dropped. */
const KEPT_FROM_START = 16;

type Milestone = 'startedAt' | 'runningAt' | 'stoppingAt';
const MILESTONES: Partial<Record<StateName, Milestone>> = {
  starting: 'startedAt',
  running: 'runningAt',
  stopping: 'stoppingAt',
};

interface Component {
  readonly declaration: ComponentDeclaration;
  transition: Transition;
}

export interface Ledger {
  readonly reporter: StatusReporter;
  /** Probes leave the details out: they come often, and must not depend on anyone else's code. */
  read(options: { details: boolean }): Omit<StatusSnapshot, 'checks'>;
  explain(controller: string, key: string): Promise<Explanation | undefined>;
}

/** Remembers what has been reported, and calls `onChange` when a report says something new. */
export function createLedger(name: string, identity: string, onChange: () => void): Ledger {
  const components = new Map<string, Component>();
  const checkpoints: PassedCheckpoint[] = [];
  const wedged = new Set<StatusSnapshot['wedged'][number]>();
  const milestones: Partial<Record<Milestone, string>> = {};
  const service: { transition: Transition } = { transition: { state: 'pending', since: now() } };
  let leadership: Leadership = { identity, leader: false };
  let shards: readonly ShardHolding[] | undefined;
  let readEventLoop: (() => EventLoopState) | undefined;

  function component(declaration: ComponentDeclaration): ComponentReporter {
    const taken = components.get(declaration.name)?.declaration;
    if (taken) {
      throw new Error(`a component named "${taken.name}" (${taken.kind}) already exists: give each its own name`);
    }
    const entry: Component = { declaration, transition: { state: 'pending', since: now() } };
    const isListed = () => components.get(declaration.name) === entry;
    components.set(declaration.name, entry);
    onChange();
    return {
      set(next) {
        if (isListed() && advance(entry, next)) onChange();
      },
      remove() {
        if (isListed() && components.delete(declaration.name)) onChange();
      },
    };
  }

  const reporter: StatusReporter = {
    component,
    has: (name) => components.has(name),
    service(next) {
      if (!advance(service, next)) return;
      const milestone = MILESTONES[next.state];
      if (milestone) milestones[milestone] ??= service.transition.since;
      onChange();
    },
    checkpoint(passed) {
      checkpoints.push(structuredClone(passed));
      if (checkpoints.length > MAX_CHECKPOINTS) {
        const oldest = checkpoints.findIndex(({ term }, index) => term !== undefined || index >= KEPT_FROM_START);
        checkpoints.splice(oldest, 1);
      }
      onChange();
    },
    leadership({ identity, leader, holder, term, fenced, lastTerm }) {
      const next = {
        identity,
        leader,
        ...(holder !== undefined && { holder }),
        ...(term !== undefined && { term }),
        ...(fenced !== undefined && { fenced }),
        ...(lastTerm && { lastTerm }),
      };
      if (isDeepStrictEqual(next, leadership)) return;
      leadership = next;
      onChange();
    },
    shards(next) {
      if (isDeepStrictEqual(next, shards)) return;
      shards = next;
      onChange();
    },
    eventLoop: (read) => void (readEventLoop = read),
    wedged(name, error) {
      const entry = { name, since: now(), ...describeCause(error) };
      wedged.add(entry);
      onChange();
      return () => {
        if (wedged.delete(entry)) onChange();
      };
    },
  };

  return {
    reporter,
    async explain(controller, key) {
      const { declaration, transition } = components.get(controller) ?? {};
      if (!declaration?.explain) return undefined;
      return explanationOf(
        { ...leadership, shards },
        { name: controller, ...transition! },
        key,
        await declaration.explain(key),
      );
    },
    read: ({ details }) => ({
      name,
      ...leadership,
      ...service.transition,
      ...milestones,
      ...(shards && { shards }),
      ...(readEventLoop && { eventLoop: readEventLoop() }),
      components: [...components.values()].map(({ declaration, transition }) => ({
        name: declaration.name,
        kind: declaration.kind,
        critical: declaration.critical ?? false,
        ...transition,
        ...(details && detailsOf(declaration)),
      })),
      checkpoints: [...checkpoints],
      wedged: [...wedged],
    }),
  };
}

/** Says whether anything changed. */
function advance(entry: { transition: Transition }, next: ComponentState): boolean {
  const previous = entry.transition;
  const since = next.state === previous.state ? previous.since : now();
  entry.transition = { state: next.state, since, ...('error' in next && describeCause(next.error)) };
  return !isDeepStrictEqual(entry.transition, previous);
}

function detailsOf(declaration: ComponentDeclaration): Pick<ComponentSnapshot, 'details' | 'detailsError'> {
  try {
    return declaration.details ? { details: readDetails(declaration.details.bind(declaration)) } : {};
  } catch (thrown) {
    return { detailsError: causeText(describeCause(thrown)) };
  }
}

function now(): string {
  return new Date().toISOString();
}
