// It shares no code with the operator, and judges what the proxies saw and what the server holds.
import { createHash } from 'node:crypto';
import type { Exit } from '../notes.js';
import type { Violation } from '../rules/rule.js';

export interface Ticket {
  readonly metadata: { readonly name: string; readonly generation: number };
  readonly spec: { readonly queue: string };
  readonly status?: { readonly number?: number; readonly observedGeneration?: number };
}

/** A write to a ticket, as it set out for the server. */
export interface TicketWrite {
  readonly queue: string;
  /** The process that sent it. */
  readonly sender: string;
  /** As its header has it: `<term>:<shard>`, or the term of a sole leader. */
  readonly carries: string | undefined;
  /** How many shards the term's layout had, if that is known. */
  readonly count: number | undefined;
  /** Whether the run held it up, or had paused its sender. Only the fence can stop such a write. */
  readonly wasHeld: boolean;
}

const shardOf = (queue: string, count: number) =>
  Math.floor(((createHash('sha256').update(queue).digest().readUInt16BE() >> 6) * count) / 1_024);

export class ShardChecker {
  readonly violations: Violation[] = [];
  readonly #latestTerms = new Map<string, number>();
  readonly #senders = new Map<number, string>();
  readonly #numbers = new Map<string, number>();
  readonly #told = new Set<string>();

  /** Returns what to call with the server's answer. It says whether the write was one of a term that had been succeeded. */
  beginWrite({ queue, sender, carries, count, wasHeld }: TicketWrite): (status: number | undefined) => boolean {
    const [term, shard] = (carries ?? '').split(':').map((part) => (part ? Number(part) : NaN)) as [number, number?];
    const latest = this.#latestTerms.get(queue) ?? -1;
    const isLate = term < latest;
    if (Number.isNaN(term)) this.#add('not fenced', `${sender} wrote for ${queue} with no term`);
    if ((this.#senders.get(term) ?? sender) !== sender)
      this.#add('two writers', `${sender} and ${this.#senders.get(term)} both wrote in term ${term}`);
    if (count && shard !== undefined && shard !== shardOf(queue, count))
      this.#add('two writers', `shard ${shard} of ${count} wrote for ${queue}`);
    if (isLate && !wasHeld)
      this.#add('two writers', `${sender} began a write for ${queue} in term ${term}, after one of term ${latest}`);
    this.#senders.set(term, sender);
    this.#latestTerms.set(queue, Math.max(latest, term || 0));
    return (status = 500) => {
      if (isLate && status < 300)
        this.#add('not fenced', `a write for ${queue} of term ${term} was stored after one of term ${latest}`);
      return isLate;
    };
  }

  /** Tickets are never deleted, so a number that was given twice stays to be found. Returns those that have yet to be served. */
  see(tickets: readonly Ticket[]): Ticket[] {
    const holders = new Map<string, string>();
    for (const {
      metadata: { name },
      spec,
      status: { number } = {},
    } of tickets) {
      if ((this.#numbers.get(name) ?? number) !== number)
        this.#add('changed', `${name} went from number ${this.#numbers.get(name)} to ${number}`);
      if (number === undefined) continue;
      const other = holders.get(`${spec.queue} ${number}`);
      if (other) this.#add('given twice', `${other} and ${name} both have number ${number}`);
      holders.set(`${spec.queue} ${number}`, name);
      this.#numbers.set(name, number);
    }
    return tickets.filter(
      ({ metadata, status }) => !status?.number || status.observedGeneration !== metadata.generation,
    );
  }

  finish(tickets: readonly Ticket[]): void {
    for (const { metadata } of this.see(tickets)) this.#add('not served', `${metadata.name} has not been served`);
  }

  exited({ replica, asked, hung, ending, lastWords }: Exit): void {
    if (!asked || hung || (asked === 'SIGTERM' && ending !== 0))
      this.#add('wrong exit', `${replica} ended with ${ending}: ${lastWords}`);
  }

  #add(rule: string, message: string): void {
    if (!this.#told.has(message)) this.violations.push({ rule, message } as Violation);
    this.#told.add(message);
  }
}
