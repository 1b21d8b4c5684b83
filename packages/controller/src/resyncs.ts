import type { Clock } from '@keelson/lifecycle';
import { digest } from './apply/child.js';

const MAX_PHASES = 256;
const MIN_TICK_MS = 20;

/** Calls for each key once in a period, at a phase that follows from its name, so that the calls are spread evenly. */
export class Resyncs {
  readonly #phases: Set<string>[];
  #cancel: () => void;

  constructor(periodMs: number, clock: Clock, onDue: (key: string) => void) {
    const count = Math.min(MAX_PHASES, Math.ceil(periodMs / MIN_TICK_MS));
    const [tickMs, startedAt] = [periodMs / count, clock.now()];
    let ticks = 0;
    const tick = () => {
      // A timer that comes late must not lengthen the period, nor a long stall bring more than one round.
      const due = Math.max(ticks + 1, Math.floor((clock.now() - startedAt) / tickMs));
      for (ticks = Math.max(ticks, due - count); ticks < due; ticks++) {
        for (const key of this.#phases[ticks % count]!) onDue(key);
      }
      this.#cancel = clock.setTimer(Math.max(0, startedAt + (ticks + 1) * tickMs - clock.now()), tick);
    };
    this.#phases = Array.from({ length: count }, () => new Set());
    this.#cancel = clock.setTimer(tickMs, tick);
  }

  add(key: string): void {
    this.#phaseOf(key).add(key);
  }

  delete(key: string): void {
    this.#phaseOf(key).delete(key);
  }

  stop(): void {
    this.#cancel();
  }

  #phaseOf(key: string): Set<string> {
    return this.#phases[parseInt(digest(key).slice(0, 8), 16) % this.#phases.length]!;
  }
}
