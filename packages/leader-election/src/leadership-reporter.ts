import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { onAbort, type ComponentDetails, type Counter, type Telemetry } from '@keelson/lifecycle';
import type { LastTerm } from '@keelson/lifecycle/internal';
import type { FenceState } from './fence.js';
import type { Term } from './term.js';

export const defaultIdentity = (): string => `${hostname()}_${randomUUID()}`;

/** Tells the status, the metrics and the log who leads. */
export class LeadershipReporter {
  readonly #identity: string;
  readonly #telemetry: Telemetry;
  readonly #terms: Counter;
  #term: Term | undefined;
  #lastNumber = 0;
  #holder: string | undefined;
  #fence: string | undefined;
  #lastTerm: LastTerm | undefined;

  constructor(name: string, identity: string, telemetry: Telemetry) {
    const { metrics, status } = telemetry;
    const labels = { name };
    this.#identity = identity;
    this.#telemetry = telemetry;
    this.#terms = metrics.counter({ name: 'keelson_terms_total', help: 'Terms that this replica has begun.', labels });
    const leads = { name: 'leader_election_master_status', help: 'Whether this replica leads: 1, or else 0.', labels };
    metrics.gauge(leads, () => (this.#term ? 1 : 0));
    const number = { name: 'keelson_term_number', help: "The number of this replica's latest term.", labels };
    metrics.gauge(number, () => this.#lastNumber);
    status.leadership({ identity, leader: false });
  }

  follow(holder: string): void {
    if (holder === this.#holder) return;
    this.#holder = holder;
    this.#telemetry.status.leadership({
      identity: this.#identity,
      leader: false,
      holder: holder || undefined,
      lastTerm: this.#lastTerm,
    });
  }

  /** For the status of a leader. */
  details(): ComponentDetails {
    return this.#term ? { fence: this.#fence } : {};
  }

  showFence(state: FenceState): void {
    const fence = state.type === 'unfenced' ? `unfenced: ${state.why}` : state.type;
    if (fence !== this.#fence) this.#telemetry.log.info({ fence }, 'the state of the fence');
    this.#fence = fence;
    if (this.#term) this.#showTerm(this.#term);
  }

  lead(term: Term): void {
    const { log } = this.#telemetry;
    this.#term = term;
    this.#holder = this.#identity;
    this.#lastNumber = term.number;
    this.#terms.inc();
    this.#showTerm(term);
    log.info({ term: term.number }, 'leading');
    onAbort(term.signal, () => {
      this.#term = undefined;
      const { message } = term.signal.reason as Error;
      this.#lastTerm = { number: term.number, endedAt: new Date().toISOString(), reason: term.reason!, message };
      this.follow('');
      log[term.reason === 'stopped' ? 'info' : 'warn']({ reason: term.reason }, message);
    });
  }

  #showTerm({ number }: Term): void {
    const identity = this.#identity;
    const fenced = this.#fence === undefined ? undefined : this.#fence === 'enforced';
    this.#telemetry.status.leadership({
      identity,
      leader: true,
      holder: identity,
      term: number,
      fenced,
      lastTerm: this.#lastTerm,
    });
  }
}
