import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import type { ControlPlane } from '@keelson/testing';
import { PATHS, type Change, type Kind, type List, type Stored } from './objects.js';
import { PATIENCE_MS, sleep } from './wait.js';

type WatchEvent = { type: 'ADDED' | 'MODIFIED' | 'DELETED'; object: Stored } | { type: 'ERROR'; object: Refusal };
type Refusal = { code?: number };

const GONE = 410;

class HistoryGapError extends Error {
  constructor(kind: Kind, why: string, options?: ErrorOptions) {
    super(`the history of ${PATHS[kind]} has a gap, so the run proves nothing: ${why}`, options);
  }
}

/**
 * Every write to one kind, in order. A restarted API server's watch cache has forgotten what came before it, but etcd
 * has not: what a watch can no longer give is read back with an exact list at each revision.
 */
export class Feed {
  /** What exists at `revision`, by name. */
  readonly objects = new Map<string, Stored>();
  /** Every write up to here has been passed on. */
  revision: number;
  /** How many writes the watch missed, and lists brought back. */
  recovered = 0;
  readonly #plane: ControlPlane;
  readonly #kind: Kind;
  readonly #onChange: (change: Change) => void;

  /** No object of the kind may exist at `revision`. */
  constructor(plane: ControlPlane, kind: Kind, revision: number, onChange: (change: Change) => void) {
    this.#plane = plane;
    this.#kind = kind;
    this.revision = revision;
    this.#onChange = onChange;
  }

  /** Resolves on abort, and rejects rather than skip a write. */
  async follow(signal: AbortSignal): Promise<void> {
    try {
      for (;;) {
        for await (const event of this.#watch(signal)) {
          if (event.type !== 'ERROR') {
            this.#accept(Number(event.object.metadata.resourceVersion), event.type === 'DELETED', event.object);
          } else if (event.object.code === GONE) {
            await this.readBackTo(Number((await this.#list('limit=1', signal)).metadata.resourceVersion), signal);
          }
        }
        await sleep(50, signal);
      }
    } catch (error) {
      if (!signal.aborted || error instanceof HistoryGapError) throw error;
    }
  }

  /** A revision is one write, so each list may differ from the last by that write alone. */
  async readBackTo(last: number, signal: AbortSignal): Promise<void> {
    for (let revision = this.revision + 1; revision <= last; revision++) {
      const { written, deleted } = await this.#differencesAt(revision, signal);
      if (written.length + deleted.length > 1 || written.some((o) => o.metadata.resourceVersion !== `${revision}`)) {
        throw new HistoryGapError(this.#kind, `a write before revision ${revision} was missed`);
      }
      for (const object of [...written, ...deleted]) {
        this.#accept(revision, deleted.length > 0, object);
        this.recovered++;
      }
      this.revision = revision;
    }
  }

  /** Throws unless the writes so far add up to what the server has. */
  async audit(signal: AbortSignal): Promise<void> {
    const { written, deleted } = await this.#differencesAt(this.revision, signal);
    const [stray] = [...written, ...deleted];
    if (stray) throw new HistoryGapError(this.#kind, `a write to ${stray.metadata.name} was missed`);
  }

  async #differencesAt(revision: number, signal: AbortSignal) {
    const { items } = await this.#list(`resourceVersion=${revision}&resourceVersionMatch=Exact`, signal);
    const uids = new Set(items.map(({ metadata }) => metadata.uid));
    const versionOf = (name: string) => this.objects.get(name)?.metadata.resourceVersion;
    return {
      written: items.filter(({ metadata }) => metadata.resourceVersion !== versionOf(metadata.name)),
      deleted: [...this.objects.values()].filter(({ metadata }) => !uids.has(metadata.uid)),
    };
  }

  #accept(revision: number, deleted: boolean, object: Stored): void {
    if (deleted) this.objects.delete(object.metadata.name);
    else this.objects.set(object.metadata.name, object);
    this.revision = revision;
    this.#onChange({ revision, kind: this.#kind, deleted, object });
  }

  /** Waits out an outage. */
  async #list(query: string, signal: AbortSignal): Promise<List> {
    const deadline = performance.now() + 2 * PATIENCE_MS;
    for (;;) {
      signal.throwIfAborted();
      try {
        return await this.#plane.request<List>('GET', `${PATHS[this.#kind]}?${query}`);
      } catch (cause) {
        if ((cause as Refusal).code === GONE || performance.now() > deadline) {
          throw new HistoryGapError(this.#kind, (cause as Error).message, { cause });
        }
        await sleep(100, signal);
      }
    }
  }

  /** Ends when the connection does, for whatever reason: the next watch starts where this one got to. */
  async *#watch(signal: AbortSignal): AsyncGenerator<WatchEvent> {
    const { url, caFile, token } = this.#plane;
    const options = { ca: readFileSync(caFile), headers: { authorization: `Bearer ${token}` }, agent: false, signal };
    let unfinished = '';
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        get(`${url}${PATHS[this.#kind]}?watch=1&resourceVersion=${this.revision}`, options, resolve).on(
          'error',
          reject,
        );
      });
      if (response.statusCode !== 200) {
        response.destroy();
        yield { type: 'ERROR', object: { code: response.statusCode } };
        return;
      }
      for await (const chunk of response.setEncoding('utf8')) {
        const lines = (unfinished + chunk).split('\n');
        unfinished = lines.pop()!;
        for (const line of lines) yield JSON.parse(line) as WatchEvent;
      }
    } catch (error) {
      if (error instanceof SyntaxError) throw error;
    }
  }
}
