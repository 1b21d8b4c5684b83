import type { RequestRecord } from '@keelson/testing';
import { isIncidental } from '../world.js';

const PATH =
  /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/([^/]+)\/(?!(?:status|finalize)$))?([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;

export interface Target {
  readonly plural: string;
  /** As in `PATCH tickets/status`. It has no name, which may be another in each run. */
  readonly operation: string;
  /** As in `PATCH tickets/status test/a`. */
  readonly text: string;
  readonly path: string;
}

/** What a request is about. */
export function targetOf({ method, path: url }: RequestRecord): Target {
  const [path = ''] = url.split('?');
  const [, namespace, plural = '', name, subresource] = PATH.exec(path) ?? [];
  const operation = `${method} ${plural}${subresource ? `/${subresource}` : ''}`;
  return { plural, operation, path, text: `${operation} ${[namespace, name].filter(Boolean).join('/')}`.trim() };
}

/** Whether it can change what an exploration compares. */
export const isWrite = (request: RequestRecord) =>
  request.method !== 'GET' && !/[?&]dryRun=/.test(request.path) && !isIncidental(targetOf(request));

/** How many objects of each resource an operator has created and deleted, by phrases such as `created secrets`. */
export class Tally {
  readonly counts = new Map<string, number>();
  /** To delete an object again while a finalizer holds it deletes nothing more. */
  readonly #deleted = new Set<string>();

  add(request: RequestRecord): void {
    const { plural, path } = targetOf(request);
    const count = (what: string) =>
      this.counts.set(`${what} ${plural}`, (this.counts.get(`${what} ${plural}`) ?? 0) + 1);
    if (request.status === 201) {
      this.#deleted.delete(path);
      count('created');
    } else if (request.method === 'DELETE' && !this.#deleted.has(path)) {
      this.#deleted.add(path);
      count('deleted');
    }
  }
}
