import type { ClientRequest } from 'node:http';
import type { Caller } from './caller.js';
import type { Effect, Rule } from './fault.js';
import type { RequestRecord } from './match.js';
import { ReplyQueue, type Part } from './reply.js';

/** Only the first of these to match a request applies to it. Delays and holds add to it, and to each other. */
const OUTCOMES: Effect['kind'][] = ['blackHole', 'reset', 'inject', 'dropReply'];
const AFTER_ANSWER: Effect['kind'][] = ['holdReply', 'dropReply'];

/** One request and its reply, under the faults that have caught it. */
export class Exchange {
  readonly #record: RequestRecord;
  readonly #caller: Caller;
  readonly #rules: Rule[] = [];
  readonly #reply = new ReplyQueue((part) => this.#onPart(part));
  #bytesUntilReset = Infinity;
  #wake = () => {};

  constructor(record: RequestRecord, caller: Caller) {
    this.#record = record;
    this.#caller = caller;
  }

  /** Offers a new request to every fault, in the order in which they were added. */
  offerTo(rules: Iterable<Rule>): void {
    for (const rule of rules) {
      const decided = OUTCOMES.includes(rule.effect.kind) && OUTCOMES.some((kind) => this.#find(kind));
      if (!decided) this.offerOpenTo(rule);
    }
  }

  offerOpenTo(rule: Rule): void {
    if (!this.#record.open || !rule.catches(this.#record)) return;
    const { effect } = rule;
    this.#rules.push(rule);
    if (!AFTER_ANSWER.includes(effect.kind) || this.#record.status !== undefined) rule.announceHit(this.#record);
    if (effect.kind !== 'reset') return;
    if (effect.afterBytes === undefined) this.#reset();
    else this.#bytesUntilReset = Math.min(this.#bytesUntilReset, effect.afterBytes);
  }

  /** Call when a fault has changed or the caller has gone. */
  wake(): void {
    this.#wake();
  }

  async run(forward: () => ClientRequest | undefined): Promise<void> {
    const interception = this.#find('intercept')?.effect;
    const interceptor = interception?.kind === 'intercept' ? interception.interceptor : undefined;
    const wasHeld = Boolean(this.#find('holdRequest') ?? interceptor);
    if (interceptor) await interceptor.beforeServer?.(this.#record);
    while (this.#isHeldBy('holdRequest')) await this.#change();

    let upstream: ClientRequest | undefined;
    const injection = this.#find('inject')?.effect;
    if (injection?.kind === 'inject') this.#reply.fillWith(injection.reply);
    else if (!this.#find('blackHole') && (this.#record.open || (wasHeld && !this.#find('reset')))) {
      upstream = forward()
        ?.on('response', (response) => this.#reply.fillFromServer(response))
        .on('error', () => this.#reply.push({ kind: 'reset' }));
    }

    try {
      // Hanging up early would let the server cancel the late write that the hold was for.
      while (wasHeld && upstream && !this.#reply.first) await this.#change();
      if (upstream && interceptor && (await interceptor.beforeCaller?.(this.#record)) === 'drop') this.#reset();
      await this.#deliver();
    } finally {
      upstream?.destroy(); // A finished request has already given its connection back.
    }
  }

  async #deliver(): Promise<void> {
    while (this.#record.open) {
      const part = this.#reply.first;
      if (!part || this.#find('blackHole') || this.#isHeldBy('holdReply')) {
        await this.#change();
        continue;
      }
      const waitMs = part.at + this.#delayMs() - performance.now();
      if (waitMs > 0) {
        await this.#change(waitMs);
        continue;
      }
      this.#reply.shift();
      if (part.kind === 'reset' || this.#find('dropReply')) return this.#reset();
      if (part.kind === 'head') this.#caller.sendHead(part.status, part.headers);
      else if (part.kind === 'body') await this.#sendBody(part.chunk);
      else return this.#caller.end();
    }
  }

  async #sendBody(chunk: Buffer): Promise<void> {
    const allowed = chunk.subarray(0, this.#bytesUntilReset);
    this.#bytesUntilReset -= allowed.length;
    const isLast = this.#bytesUntilReset === 0;
    if (allowed.length > 0) await this.#caller.send(allowed);
    if (isLast) this.#reset();
  }

  #onPart(part: Part): void {
    if (part.kind === 'head') {
      this.#record.status = part.status;
      for (const rule of this.#rules) rule.announceHit(this.#record);
    }
    this.wake();
  }

  #reset(): void {
    this.#record.open = false;
    this.#caller.reset();
    this.wake();
  }

  #find(kind: Effect['kind']): Rule | undefined {
    return this.#rules.find(({ effect }) => effect.kind === kind);
  }

  #isHeldBy(kind: Effect['kind']): boolean {
    return this.#rules.some(({ effect, released }) => effect.kind === kind && !released);
  }

  #delayMs(): number {
    return this.#rules.reduce(
      (sum, { effect, cleared }) => sum + (effect.kind === 'delay' && !cleared ? effect.ms : 0),
      0,
    );
  }

  #change(timeoutMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = timeoutMs === undefined ? undefined : setTimeout(resolve, timeoutMs);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
