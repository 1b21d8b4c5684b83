import type { Stored } from '../objects.js';
import type { Flag, Rule } from './rule.js';
import type { State } from './state.js';

/** The Lease's times come from the wall clock, while a standby waits on a monotonic one. */
const CLOCK_SLACK_MS = 50;

const numberOf = (lease: Stored) => lease.spec?.leaseTransitions ?? 0;

/**
 * Each term has a higher number than all before it, and begins only when the last was released or has run out. That holds
 * when the Lease is deleted too. The one excuse is a Lease made after every process that knew the old one had stopped.
 */
export function termRule(state: State, flag: Flag): Rule {
  const forgotten = new Set<string>();
  /** The Lease as it was last written. */
  let last: Stored | undefined;

  function judgeTakeover(lease: Stored, before: Stored): void {
    const holder = lease.spec?.holderIdentity;
    if (numberOf(lease) <= numberOf(before)) {
      flag('term number', `${holder} began term ${numberOf(lease)} after term ${numberOf(before)}`);
    }
    const { holderIdentity: rival, renewTime = '', leaseDurationSeconds = 0 } = before.spec ?? {};
    const earlyMs = Date.parse(renewTime) + leaseDurationSeconds * 1_000 - Date.parse(lease.spec?.acquireTime ?? '');
    if (rival && rival !== holder && earlyMs > CLOCK_SLACK_MS) {
      flag('two leaders', `${holder} took the Lease ${earlyMs} ms before that of ${rival} ran out`);
    }
  }

  return {
    onNote(note) {
      if (note.kind === 'all replicas stopped') forgotten.add(note.lease);
    },

    onWrite({ kind, deleted, object: lease }) {
      if (kind !== 'lease' || deleted) return;
      const before = last;
      last = lease;
      if (!before || (before.metadata.uid !== lease.metadata.uid && forgotten.has(before.metadata.uid))) return;
      if (state.termBegan) judgeTakeover(lease, before);
      else if (numberOf(lease) < numberOf(before)) {
        flag('term number', `the Lease's number fell from ${numberOf(before)} to ${numberOf(lease)}`);
      }
    },
  };
}
