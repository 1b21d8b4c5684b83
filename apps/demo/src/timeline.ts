import { setTimeout } from 'node:timers/promises';
import { styleText } from 'node:util';

const WAIT_MS = 30_000;

/** Prints what happened, with the time since the start. */
export class Timeline {
  readonly #start = Date.now();
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  chapter(title: string): void {
    console.log(`\n${paint('bold', title)}`);
  }

  /** `at` is for what is only learned of afterwards, from a replica's own record. */
  say(who: string, what: string, at: number | string = Date.now()): void {
    const seconds = ((new Date(at).getTime() - this.#start) / 1_000).toFixed(2).padStart(7);
    console.log(`${paint('dim', `${seconds}s`)}  ${paint('cyan', who.padEnd(9))}  ${what}`);
  }

  /** Resolves with the first truthy answer. */
  async until<T>(what: string, ask: () => Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
    for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline;) {
      const answer = await ask();
      if (answer) return answer as NonNullable<Exclude<T, false>>;
      await setTimeout(25, undefined, { signal: this.#signal });
    }
    throw new Error(`waited ${WAIT_MS / 1_000} s in vain for ${what}`);
  }
}

function paint(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}
