import type { Scope, Setback, Verdict } from '@keelson/lifecycle';
import { defer, type Launch } from '@keelson/lifecycle/internal';
import { InformerView } from './informer-view.js';
import type { CatchUp, SharedInformer } from './shared-informer.js';
import type { StrictReads } from './strict-reads.js';
import { judgeSetback, type User } from './users.js';

/** An informer with its users, whose policies decide how long it is waited for and what its failure means. */
export class Entry {
  readonly shared: SharedInformer;
  readonly view: InformerView;
  users: readonly User[] = [];
  /** It gave up, and stays failed until it is declared again. */
  failed = false;
  /** Whether it holds everything that the current term inherited. */
  caughtUp = false;
  /** Resolves when a checkpoint need wait for its sync no longer. */
  #started = defer();

  constructor(shared: SharedInformer, strict: StrictReads) {
    this.shared = shared;
    this.view = new InformerView(shared, strict, () => this.leaderOnly);
  }

  get leaderOnly(): boolean {
    return this.users.every((user) => user.leaderOnly);
  }

  /** Starts it, unless it runs already or has failed. */
  launch(scope: Scope): Launch {
    const { shared } = this;
    if (!shared.running && !this.failed) {
      const started = (this.#started = defer());
      const onSetback = (setback: Setback) => shared.synced || this.#judge(scope, setback);
      shared.readiness.whenReady(shared.start(), onSetback).then(started.resolve, () => started.resolve());
    }
    return this.#describe(this.#started.promise);
  }

  /** A `'fail'` informer is waited for until it is overdue, and any other until it first fails. */
  catchUp(term: CatchUp, onOverdue: (verdict: Verdict) => void): Launch {
    const { shared } = this;
    const waited = defer();
    this.caughtUp = false;
    if (!shared.synced) void this.#started.promise.then(() => shared.synced || waited.resolve());
    const onFailure = (error: Error, overdue: boolean) => {
      const essential = this.users.some(({ policy }) => policy === 'fail');
      if (essential && overdue) onOverdue({ component: shared.name, error, action: 'retry' });
      if (!essential || overdue) waited.resolve();
    };
    void shared.catchUp(term, onFailure).then((caughtUp) => {
      if (caughtUp) this.caughtUp = true;
      waited.resolve();
    });
    return this.#describe(waited.promise);
  }

  #judge(scope: Scope, setback: Setback): void {
    const verdicts = judgeSetback(this.shared.name, this.users, setback);
    const fatal = verdicts.find((verdict) => verdict?.action === 'fail');
    if (!fatal && verdicts.includes(undefined)) return;
    for (const verdict of verdicts) if (verdict) scope.report(verdict);
    this.failed = Boolean(fatal) || verdicts.every((verdict) => verdict?.action === 'continue');
    if (this.failed) void this.shared.stop(setback.error);
    this.#started.resolve();
  }

  #describe(started: Promise<void>): Launch {
    const { shared } = this;
    return { started, describe: () => (shared.failure ? `${shared.name} (${shared.failure.message})` : shared.name) };
  }
}
