import { isFields, namesOf } from './merge.js';

const MAX_PATHS = 10;
const MAX_PATH_LENGTH = 200;
/** These change with every write. */
const BOOKKEEPING = ['metadata.resourceVersion', 'metadata.generation', 'metadata.managedFields'];

/** The first few paths at which two versions of an object differ, such as `spec.ports[0].port`. Those of the status come last. */
export function changedPaths(before: object, after: object): string[] {
  const paths: string[] = [];
  function visit(a: unknown, b: unknown, path: string): void {
    if (a === b || paths.length === MAX_PATHS || BOOKKEEPING.includes(path)) return;
    if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
      a.forEach((item, at) => visit(item, b[at], `${path}[${at}]`));
    } else if (isFields(a) && isFields(b)) {
      for (const name of namesOf(a, b)) {
        if (a[name] !== b[name] && (path || name !== 'status'))
          visit(a[name], b[name], path ? `${path}.${name}` : name);
      }
    } else {
      paths.push(path.slice(0, MAX_PATH_LENGTH));
    }
  }
  visit(before, after, '');
  visit((before as Parts).status, (after as Parts).status, 'status');
  return paths;
}

type Parts = { readonly status?: unknown };

export const isInStatus = (path: string) => /^status($|\.)/.test(path);
