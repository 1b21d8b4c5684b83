import { compileMatch, type Match, type RequestRecord } from './match.js';

export interface InjectedReply {
  status: number;
  headers?: Record<string, string | string[]>;
  /** An object is sent as JSON, and a string as plain text, unless `headers` names another type. */
  body?: string | Buffer | object;
}

export interface Fault {
  /** How many requests it has caught. */
  readonly hits: number;
  /** Resolves on the first catch; for `holdReply` and `dropReply`, once the server has answered. */
  readonly hit: Promise<RequestRecord>;
  /** Catches no more requests, and ends a delay. What is already held waits for `release()`. */
  clear(): void;
  /** Clears the fault, and lets go of what it holds. */
  release(): void;
}

/** Code that runs while a request waits. */
export interface Interceptor {
  /** The request then goes on even if its sender has gone. */
  beforeServer?(request: RequestRecord): unknown;
  /** The server has answered, with `request.status`. With `'drop'`, the caller's stream is reset. */
  beforeCaller?(request: RequestRecord): 'drop' | void | Promise<'drop' | void>;
}

export type Effect =
  | { kind: 'intercept'; interceptor: Interceptor }
  | { kind: 'delay'; ms: number }
  | { kind: 'reset'; afterBytes: number | undefined }
  | { kind: 'inject'; reply: InjectedReply }
  | { kind: 'blackHole' | 'holdRequest' | 'holdReply' | 'dropReply' };

/** A fault as the proxy sees it. */
export interface Rule {
  readonly effect: Effect;
  readonly fault: Fault;
  readonly cleared: boolean;
  readonly released: boolean;
  /** Counts the request if it matches. */
  catches(request: RequestRecord): boolean;
  announceHit(request: RequestRecord): void;
}

export function createRule(match: Match, effect: Effect, onChange: (rule: Rule) => void): Rule {
  const { test, times } = compileMatch(match);
  let hits = 0;
  let announceHit!: Rule['announceHit'];
  const hit = new Promise<RequestRecord>((resolve) => (announceHit = resolve));

  const rule = {
    effect,
    cleared: false,
    released: false,
    announceHit,
    catches(request: RequestRecord): boolean {
      if (rule.cleared || hits >= times || !test(request)) return false;
      hits++;
      return true;
    },
    fault: {
      hit,
      get hits() {
        return hits;
      },
      clear(): void {
        rule.cleared = true;
        onChange(rule);
      },
      release(): void {
        rule.released = true;
        rule.fault.clear();
      },
    },
  };
  return rule;
}
