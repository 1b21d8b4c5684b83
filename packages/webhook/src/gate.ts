import { linkSignals, pause, type Clock } from '@keelson/lifecycle';

/** Holds admission back until the state that handlers read has been built. */
export class Gate {
  readonly #clock: Clock;
  readonly #settled = new AbortController();
  #isOpen = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  open(): void {
    if (!this.#settled.signal.aborted) this.#isOpen = true;
    this.#settled.abort();
  }

  /** Turns away those who wait, for good. An open gate stays open. */
  abandon(): void {
    this.#settled.abort();
  }

  /** Resolves with whether the gate opened in time. */
  async pass(patienceMs: number, signal: AbortSignal): Promise<boolean> {
    if (this.#isOpen) return true;
    const wait = linkSignals(this.#settled.signal, signal);
    await pause(patienceMs, wait.signal, this.#clock);
    wait.unlink();
    return this.#isOpen;
  }
}
