import { abortable, linkSignals, type Clock } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { causeText, describeCause, type Explain } from './cause.js';
import type { CheckResult, Probe } from './probes.js';
import type { Cause, StatusSnapshot } from './snapshot.js';

/** Throws to fail. `signal` aborts at the timeout, and when nobody waits for the answer any more. */
export type Check = (context: { readonly signal: AbortSignal }) => void | Promise<void>;

export interface CheckOptions {
  /** The default leaves time to answer a prober that waits one second. @defaultValue 800 */
  readonly timeoutMs?: number;
}

interface Entry {
  readonly probe: Probe;
  readonly name: string;
  readonly check: Check;
  readonly timeoutMs: number;
  latest?: StatusSnapshot['checks'][number];
}

export interface Checks {
  add(probe: Probe, name: string, check: Check, options?: CheckOptions): () => void;
  /** Runs the chosen checks side by side. Rejects only when `signal` aborts. */
  run(
    probe: Probe,
    isChosen: (name: string) => boolean,
    explain: Explain,
    signal?: AbortSignal,
  ): Promise<CheckResult[]>;
  latest(): StatusSnapshot['checks'];
}

export const probeRule = option.required(option.oneOf('readyz', 'healthz'));

/** The checks that users add to the probes. */
export function createChecks(clock: Clock, onChange: () => void): Checks {
  const entries = new Set<Entry>();

  async function runOne(entry: Entry, explain: Explain, parent?: AbortSignal): Promise<CheckResult> {
    const { probe, name, check, timeoutMs } = entry;
    const { signal, abort, unlink } = linkSignals(parent);
    const cancel = clock.setTimer(timeoutMs, () => abort(new Error(`no answer within ${timeoutMs} ms`)));
    let cause: Cause | undefined;
    try {
      await abortable(Promise.resolve(check({ signal })), signal);
    } catch (thrown) {
      // A caller who has left says nothing about the check.
      parent?.throwIfAborted();
      cause = describeCause(thrown);
    } finally {
      cancel();
      unlink();
    }
    const result: CheckResult = cause ? { name, ok: false, message: causeText(cause) } : { name, ok: true };
    const previous = entry.latest;
    entry.latest = { probe, ...result, checkedAt: new Date().toISOString() };
    if (entries.has(entry) && (previous?.ok !== result.ok || previous.message !== result.message)) onChange();
    return cause ? { ...result, message: explain(cause) } : result;
  }

  return {
    add(probe, name, check, options = {}) {
      checkOptions(
        'addCheck',
        { probe, name, check },
        { probe: probeRule, name: option.required(option.text), check: option.required(option.function) },
      );
      checkOptions(`check "${name}"`, options, { timeoutMs: option.duration });
      if ([...entries].some((other) => other.probe === probe && other.name === name)) {
        throw new Error(`a ${probe} check named "${name}" has already been added`);
      }
      const entry: Entry = { probe, name, check, timeoutMs: options.timeoutMs ?? 800 };
      entries.add(entry);
      return () => {
        if (entries.delete(entry) && entry.latest) onChange();
      };
    },
    run(probe, isChosen, explain, signal) {
      const chosen = [...entries].filter((entry) => entry.probe === probe && isChosen(entry.name));
      return Promise.all(chosen.map((entry) => runOne(entry, explain, signal)));
    },
    latest: () => [...entries].flatMap(({ latest }) => latest ?? []),
  };
}
