import { ApiError, type Client } from '@keelson/client';
import type { Write, WriteOutcome } from '@keelson/client/internal';
import type { Logger } from '@keelson/lifecycle';
import { defer, type Deferred } from '@keelson/lifecycle/internal';
import type { Cause } from './reasons.js';

export interface BaseContext {
  /** In a term, it stops writing when the term ends. Its field manager is the controller's. */
  readonly client: Client;
  /** In a pass, it aborts at the timeout, when the Lease is lost, when a drain overruns, and when the pass has ended. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/** What a pass is doing. A failure is reported as "<step> failed". */
export type Step =
  | 'reconcile'
  | 'cleanup'
  | 'onDeleted'
  | 'validation'
  | 'reading from the server'
  | 'adding the finalizer'
  | 'deleting children in other namespaces'
  | 'removing the finalizer'
  | 'writing the status';

/** What a worker knows of the pass that it runs. */
export interface RunningPass {
  /** Aborts at the timeout, at an overrun, and when the pass has ended. */
  readonly cutOff: AbortSignal;
  readonly log: Logger;
  readonly causes: readonly Cause[];
  /** The first few. */
  readonly writes: WriteRecord[];
  step: Step;
  /** The child that keeps it from being ready. */
  waitingFor?: string;
}

export interface WriteRecord {
  readonly write: Write;
  /** The HTTP status of a refusal, or else the type of the outcome. */
  readonly outcome: WriteOutcome['type'] | number;
}

const MAX_WRITES = 10;

export const PASS_ENDED =
  'the pass has ended, so its apply, status and client no longer work: await them in the pass, or use term.client for longer work';

/** What the steps of one pass share. It keeps the author's writes within the pass, so that none runs beside the next. */
export class PassScope {
  readonly cutOff: AbortSignal;
  readonly log: Logger;
  /** For the runtime's own requests. */
  readonly client: Client;
  readonly #pass: RunningPass;
  /** What the controller's group gave it, such as the `term`. */
  readonly #group: { readonly client: Client };
  #inFlight = 0;
  #ended = false;
  #settled: Deferred | undefined;

  constructor(
    group: { readonly client: Client },
    pass: RunningPass,
    onStored: (write: Write, version: string) => void,
  ) {
    this.cutOff = pass.cutOff;
    this.log = pass.log;
    this.client = group.client.derive({ signal: pass.cutOff });
    this.#pass = pass;
    this.#group = group;
    this.client.observeWrites((write) => (outcome) => {
      const code = outcome.type === 'refused' && outcome.error instanceof ApiError ? outcome.error.code : undefined;
      if (pass.writes.length < MAX_WRITES) pass.writes.push({ write, outcome: code ?? outcome.type });
      if (outcome.type === 'stored') onStored(write, outcome.resourceVersion);
    });
  }

  get causes(): readonly Cause[] {
    return this.#pass.causes;
  }

  waitFor(child: string | undefined): void {
    this.#pass.waitingFor = child;
  }

  get step(): Step {
    return this.#pass.step;
  }

  /** For the runtime's last word on a pass that was cut off. Only the end of the term stops it. */
  get uncut(): Pick<PassScope, 'client' | 'cutOff'> {
    return { client: this.#group.client, cutOff: new AbortController().signal };
  }

  enter(step: Step): void {
    this.#pass.step = step;
  }

  /** For the author's functions. */
  context<Tools extends object>(tools: Tools): BaseContext & Tools {
    const client = this.client.derive({});
    client.observeWrites(() => this.beginWrite());
    return Object.assign({}, this.#group, { client, signal: this.cutOff, log: this.log }, tools);
  }

  /** Throws once the pass has ended. Returns what to call when the write has settled. */
  beginWrite(): () => void {
    if (this.#ended) throw new Error(PASS_ENDED);
    this.#inFlight++;
    return () => void (--this.#inFlight === 0 && this.#settled?.resolve());
  }

  /** Refuses further writes. Returns a promise only if the author left some unawaited. */
  end(): Promise<void> | undefined {
    this.#ended = true;
    return this.#inFlight > 0 ? (this.#settled = defer()).promise : undefined;
  }
}
