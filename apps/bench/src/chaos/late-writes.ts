import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { ControlPlane, RequestRecord } from '@keelson/testing';
import type { History } from './history.js';
import type { LateWrite } from './notes.js';
import { PATHS } from './objects.js';
import type { Replica } from './replica.js';

type Headers = RequestRecord['headers'];

const TERM_HEADER = 'impersonate-extra-keelson.dev%2fterm';
const FENCE_MESSAGE = 'the write comes from a term that has ended';

export const isLeaderWork = ({ method, path }: RequestRecord): boolean =>
  method !== 'GET' && /\/(ipclaims|ippools|configmaps)/.test(path) && !path.includes('dryRun');

export const termOf = (headers: Headers): number | undefined =>
  headers[TERM_HEADER] === undefined ? undefined : Number(headers[TERM_HEADER]);

const impersonationIn = (headers: Headers): Headers =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith('impersonate-')));

/**
 * Puts the fence to the test in each term. It sends a dry run as each earlier term, with the very headers that the term's
 * writes had, so that a write which carried no term shows too.
 */
export class LateWrites {
  readonly #plane: ControlPlane;
  readonly #token: string;
  readonly #replicas: readonly Replica[];
  readonly #history: History;
  /** The writes before this time have been dealt with. */
  #since = 0;

  constructor(plane: ControlPlane, token: string, replicas: readonly Replica[], history: History) {
    this.#plane = plane;
    this.#token = token;
    this.#replicas = replicas;
    this.#history = history;
  }

  /** The first write of the latest term, if that has sent one. */
  workOfLatestTerm(): { replica: Replica; write: RequestRecord } | undefined {
    const term = this.#history.term();
    return this.#writes().find(({ write }) => termOf(write.headers) === term);
  }

  /** Drops the writes so far. Their term may outlast a restart of the server, or have a number that no Lease counts on from. */
  forget(): void {
    this.#since = performance.now();
  }

  /** Does nothing until the latest term is at work. */
  async replay(signal: AbortSignal): Promise<LateWrite[]> {
    const successor = this.workOfLatestTerm();
    if (!successor) return [];
    const earlier = this.#writes().filter(({ write }) => write.at < successor.write.at);
    const distinct = new Map(earlier.map(({ write }) => [JSON.stringify(impersonationIn(write.headers)), write]));
    this.#since = successor.write.at;
    return Promise.all(
      [...distinct.values()].map(async ({ method, path, headers }) => {
        const outcome = await this.#dryRun(headers, signal);
        const shownAsFenced = outcome === 'admitted' ? await successor.replica.showsFencedLeader() : undefined;
        const request = `a dry run with the headers of ${method} ${path}`;
        return { kind: 'late write', request, term: termOf(headers), outcome, successorAtWork: true, shownAsFenced };
      }),
    );
  }

  /** Whether the server refuses a write like this one from before the first term. */
  async isFenceLoaded({ headers }: RequestRecord, signal: AbortSignal): Promise<boolean> {
    return (await this.#dryRun({ ...headers, [TERM_HEADER]: '-1' }, signal)) === 'fenced off';
  }

  #writes() {
    return this.#replicas
      .flatMap((replica) =>
        replica
          .requestsSince(this.#since)
          .filter(isLeaderWork)
          .map((write) => ({ replica, write })),
      )
      .sort((a, b) => a.write.at - b.write.at);
  }

  async #dryRun(like: Headers, signal: AbortSignal): Promise<LateWrite['outcome']> {
    const { url, caFile } = this.#plane;
    const headers = {
      ...impersonationIn(like),
      authorization: `Bearer ${this.#token}`,
      'content-type': 'application/json',
    };
    const options = { method: 'POST', ca: readFileSync(caFile), headers, agent: false, signal };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${url}${PATHS.configMap}?dryRun=All`, options, resolve)
        .on('error', reject)
        .end(JSON.stringify({ metadata: { name: 'late' } }));
    });
    const isFencedOff = (await text(response)).includes(FENCE_MESSAGE);
    return isFencedOff ? 'fenced off' : response.statusCode === 201 ? 'admitted' : 'failed';
  }
}
