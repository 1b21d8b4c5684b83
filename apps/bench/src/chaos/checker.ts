import type { Note } from './notes.js';
import { isInvalid, type Change, type Stored } from './objects.js';
import { addressRule } from './rules/addresses.js';
import { conditionRule } from './rules/conditions.js';
import { configMapRule } from './rules/config-maps.js';
import { exitRule } from './rules/exits.js';
import { fenceRule } from './rules/fence.js';
import { finalizerRule } from './rules/finalizers.js';
import { livenessRule, type LivenessRule } from './rules/liveness.js';
import type { Flag, Rule, Violation } from './rules/rule.js';
import { State, type Pools } from './rules/state.js';
import { termRule } from './rules/terms.js';

/** Judges a history, one write or note at a time. It does no I/O, and reads no clock. */
export class Checker {
  readonly violations: Violation[] = [];
  readonly counts = { claims: 0, allocations: 0, reuses: 0, leaderChanges: 0, invalidHoldersDeleted: 0, fencedOff: 0 };
  readonly #state: State;
  readonly #liveness: LivenessRule;
  readonly #rules: readonly Rule[];
  readonly #everUsed = new Set<string>();
  #revision = 0;

  constructor(pools: Pools) {
    const state = (this.#state = new State(pools));
    const flag: Flag = (rule, what) => {
      const term = state.lastHeld?.spec?.leaseTransitions ?? 'none';
      this.violations.push({ rule, message: `${what}, at revision ${this.#revision} in term ${term}` });
    };
    this.#liveness = livenessRule(state, flag);
    const ofWrites = [addressRule, configMapRule, finalizerRule, conditionRule, termRule];
    this.#rules = [...ofWrites.map((rule) => rule(state, flag)), this.#liveness, fenceRule(flag), exitRule(flag)];
  }

  /** Whether the leader owes any work that has not yet been flagged. */
  get isWaiting(): boolean {
    return this.#liveness.isWaiting();
  }

  observe(change: Change): void {
    if (change.revision <= this.#revision) throw new Error(`revision ${change.revision} came after ${this.#revision}`);
    this.#revision = change.revision;
    const leader = this.#state.lastHeld?.spec?.holderIdentity;
    const previous = this.#state.apply(change);
    // A replica that wins again after its own term has ended is not a change of leader.
    if (leader && leader !== this.#state.lastHeld?.spec?.holderIdentity) this.counts.leaderChanges++;
    if (change.kind === 'claim') this.#countClaim(change, previous);
    for (const rule of this.#rules) rule.onWrite?.(change, previous);
  }

  /** Notes need to be in order only among themselves. */
  note(note: Note): void {
    if (note.kind === 'late write' && note.outcome === 'fenced off') this.counts.fencedOff++;
    for (const rule of this.#rules) rule.onNote?.(note);
  }

  /** Judges the state in which the history ends. */
  finish(): void {
    for (const rule of this.#rules) rule.onEnd?.();
  }

  #countClaim({ deleted, object: claim }: Change, previous: Stored | undefined): void {
    const address = claim.status?.address;
    if (!previous) this.counts.claims++;
    if (address && deleted && isInvalid(claim)) this.counts.invalidHoldersDeleted++;
    if (!address || address === previous?.status?.address) return;
    this.counts.allocations++;
    if (this.#everUsed.has(address)) this.counts.reuses++;
    this.#everUsed.add(address);
  }
}
