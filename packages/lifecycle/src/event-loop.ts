import { repeat } from './clock.js';
import type { EventLoopState } from './reporter.js';
import type { Telemetry } from './telemetry.js';
import type { Operation } from './tracer.js';

const TICK_MS = 500;
const WINDOW_TICKS = 120;
const MAX_NAMED = 10;

/**
 * Measures how late timers are, and warns of a stall of `warnAtMs` or more. Whatever blocked the loop has often ended by then,
 * so the work that spanned the stall is remembered. Returns the undo.
 */
export function watchEventLoop({ clock, log, metrics, status, tracer }: Telemetry, warnAtMs: number): () => void {
  const running = new Set<Operation>();
  let spanning: Operation[] = [];
  let lags: number[] = [];
  let lastStall: EventLoopState['lastStall'];
  let tickedAt = clock.now();
  const lagMs = () => Math.max(0, ...lags);

  function tick(): void {
    const durationMs = Math.round(clock.now() - tickedAt - TICK_MS);
    tickedAt = clock.now();
    lags = [durationMs, ...lags.slice(0, WINDOW_TICKS - 1)];
    if (durationMs >= warnAtMs) {
      const work = [...spanning, ...running].slice(0, MAX_NAMED).map(describe);
      lastStall = { at: new Date().toISOString(), durationMs, work };
      log.warn(
        { durationMs, work },
        'the event loop stalled, which endangers the Lease: split the work, or use a worker thread',
      );
    }
    spanning = [];
  }

  status.eventLoop(() => ({ lagMs: lagMs(), lastStall }));
  const undos = [
    repeat(TICK_MS, tick, clock),
    metrics.gauge(
      {
        name: 'keelson_event_loop_lag_seconds',
        help: 'The worst delay of a timer in the last minute.',
        combine: 'max',
      },
      () => lagMs() / 1_000,
    ),
    tracer.intercept(
      async (operation, run) => {
        const startedAt = clock.now();
        running.add(operation);
        try {
          return await run();
        } finally {
          running.delete(operation);
          if (clock.now() - startedAt >= warnAtMs - TICK_MS && spanning.length < MAX_NAMED) spanning.push(operation);
        }
      },
      ['hook', 'reconcile', 'review'],
    ),
  ];
  return () => undos.forEach((undo) => undo());
}

const describe = ({ type, name, attributes: { key } }: Operation) => [type, name, key].filter(Boolean).join(' ');
