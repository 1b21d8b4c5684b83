import { linkSignals, onAbort, whenAborted, type Scope, type Telemetry } from '@keelson/lifecycle';
import {
  checkOptions,
  isAbortOf,
  option,
  SHUTDOWN_GRACE_MS,
  standaloneScope,
  unlessAborted,
  type Verdict,
} from '@keelson/lifecycle/internal';
import type { Elector, RunOptions, Tenure } from './elector.js';
import type { Term } from './term.js';

export type Won = Pick<Tenure, 'term' | 'guard' | 'wonAt' | 'hint'>;

/** What a replica does with each term that it wins. */
export interface TermWork {
  /** Starts the work, and resolves once it has settled: after `ending` has aborted, or with the failure that ended it. */
  lead(tenure: Won, ending: AbortSignal): Promise<Verdict | undefined>;
  /** The term has ended, and the Lease is still held. Resolves with the hint for the next leader. */
  handOver(term: Term): Promise<unknown>;
  /** The Lease is free again. */
  onReleased(failure: Verdict | undefined): void;
}

export interface TermsOptions {
  /** No campaign goes on once it has aborted. */
  readonly signal: AbortSignal;
  /** Aborts when the work is to finish. The Lease is renewed until it has. */
  readonly drain: AbortSignal;
  /** Aborts when that has taken too long. The Lease is then left to run out. */
  readonly overrun?: AbortSignal;
  /** How long work may outlast its term before `/healthz` fails. @defaultValue 25_000 */
  readonly graceMs?: number;
  readonly telemetry: Telemetry;
}

/** Campaigns and leads, again and again. No term begins before the last one's work has settled. */
export async function serveTerms(
  elector: Pick<Elector, 'campaign'>,
  work: TermWork,
  options: TermsOptions,
): Promise<void> {
  const { signal, drain, overrun } = options;
  while (!signal.aborted) {
    const tenure = await elector.campaign(signal).catch(unlessAborted(signal));
    if (!tenure) return;
    const { term } = tenure;
    const ending = linkSignals(term.signal, drain);
    const undos = [overrun && onAbort(overrun, tenure.abandon), watchForWedge(term, options)];
    let failure: Verdict | undefined;
    try {
      failure = await work.lead(tenure, ending.signal);
    } finally {
      tenure.end();
      await tenure.release({ hint: await work.handOver(term), standAside: failure !== undefined });
      for (const undo of undos) undo?.();
    }
    work.onReleased(failure);
  }
}

/** `elector.run`: the same loop for work that has one signal, which is its term's. */
export async function runTerms(
  elector: Pick<Elector, 'campaign'>,
  work: (term: Term) => unknown,
  options: RunOptions,
  telemetry: Telemetry,
): Promise<void> {
  checkOptions('run', { work }, { work: option.required(option.function) });
  checkOptions('run', options, { signal: option.required(option.signal), cache: option.object });
  const { signal, cache } = options;

  async function lead(won: Won, ending: AbortSignal): Promise<Verdict | undefined> {
    const tenure = won as Tenure;
    const { term } = tenure;
    onAbort(ending, tenure.end);
    const alone = standaloneScope('the term');
    const starting = linkSignals(alone.signal, term.signal);
    try {
      const scope: Scope = { ...alone, signal: starting.signal };
      const overdue = await cache?.beginTerm(tenure, scope);
      if (overdue || term.signal.aborted) return overdue;
      await work(term);
      await whenAborted(term.signal);
    } catch (thrown) {
      if (!isAbortOf(term.signal, thrown)) throw thrown;
    }
    return undefined;
  }

  const handOver = async () => cache?.endTerm();
  const onReleased = (overdue?: Verdict) => overdue && telemetry.log.warn({ err: overdue.error }, 'gave the term up');
  await serveTerms(elector, { lead, handOver, onReleased }, { signal, drain: signal, telemetry });
}

/** Work that outlasts its term keeps this replica from ever leading again, which only a restart can mend. */
function watchForWedge(term: Term, { signal, graceMs = SHUTDOWN_GRACE_MS, telemetry }: TermsOptions): () => void {
  let undo = () => {};
  const unlistens = [
    onAbort(term.signal, () => {
      if (signal.aborted) return;
      undo = telemetry.clock.setTimer(graceMs, () => {
        const error = new Error(`work of an old term has not settled in ${graceMs} ms`);
        telemetry.log.error({ err: error }, 'cannot campaign again');
        undo = telemetry.status.wedged('leader-work', error);
      });
    }),
    // From here on the stop has a deadline of its own.
    onAbort(signal, () => undo()),
  ];
  return () => [...unlistens, undo].forEach((cancel) => cancel());
}
