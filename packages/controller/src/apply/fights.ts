import { isDeepStrictEqual } from 'node:util';
import type { Frozen, KubeObject } from '@keelson/client';
import type { Clock } from '@keelson/lifecycle';
import type { Fight } from '@keelson/lifecycle/internal';
import { changedPaths, isInStatus } from '../changed-paths.js';
import { digest, type Child } from './child.js';
import type { Entries } from './managed-fields.js';

const PUT_BACKS = 5;
/** A fight is over when nothing has been put back for this long. */
const QUIET_MS = 300_000;
const MAX_TRACKED = 1_000;

interface Tally {
  /** A digest of the child. If it changes, the controller has changed its mind, and has put nothing back. */
  readonly desired: string;
  readonly paths: readonly string[];
  readonly count: number;
  readonly at: number;
  readonly fight?: Fight;
}

interface Rewrite {
  readonly names: Pick<Fight, 'key' | 'object'>;
  readonly desired: Child;
  readonly before: Frozen<KubeObject>;
  readonly after: KubeObject;
}

/** Finds the children whose fields `apply` puts back again and again, and who keeps changing them. */
export class Fights {
  /** By UID, least recent first. */
  readonly #tallies = new Map<string, Tally>();
  readonly #manager: string;
  readonly #clock: Clock;
  readonly #onFound: (fight: Fight) => void;

  constructor(manager: string, clock: Clock, onFound: (fight: Fight) => void) {
    this.#manager = manager;
    this.#clock = clock;
    this.#onFound = onFound;
  }

  get all(): Fight[] {
    return [...this.#tallies.keys()].flatMap((uid) => this.#tallyOf(uid)?.fight ?? []);
  }

  /** If so, the next rewrite has to start from the live object, since the cache holds no other manager's fields. */
  isSuspect({ metadata }: Frozen<KubeObject>): boolean {
    const tally = this.#tallyOf(metadata.uid);
    return tally !== undefined && tally.count >= PUT_BACKS - 1 && !tally.fight;
  }

  record({ names, desired: child, before, after }: Rewrite): void {
    const { uid, managedFields: entries } = before.metadata;
    const paths = changedPaths(before, after).filter((path) => !isInStatus(path));
    const desired = digest(JSON.stringify(child));
    const last = this.#tallyOf(uid);
    const isAgain = last?.desired === desired && paths.some((path) => last.paths.includes(path));
    const count = isAgain ? last.count + 1 : 1;
    const isFound = count >= PUT_BACKS && !last?.fight && entries;
    const found = isFound && { ...names, paths, manager: this.#rivalIn(entries, after.metadata.managedFields ?? []) };
    this.#tallies.delete(uid);
    this.#tallies.set(uid, {
      desired,
      paths,
      count,
      at: this.#clock.now(),
      fight: found || (isAgain ? last.fight : undefined),
    });
    if (this.#tallies.size > MAX_TRACKED) this.#tallies.delete(this.#tallies.keys().next().value!);
    if (found) this.#onFound(found);
  }

  #tallyOf(uid: string): Tally | undefined {
    const tally = this.#tallies.get(uid);
    return tally && this.#clock.now() - tally.at < QUIET_MS ? tally : undefined;
  }

  /** The one whose fields the apply took. A manager that only removes fields leaves no trace. */
  #rivalIn(before: Entries, after: Entries): string | undefined {
    const isOthers = ({ manager, subresource }: Entries[number]) =>
      manager !== this.#manager && subresource !== 'status';
    return before.filter(isOthers).find((entry) => !after.some((kept) => isDeepStrictEqual(kept, entry)))?.manager;
  }
}
