import type { PassedCheckpoint } from '@keelson/lifecycle/internal';
import type { StatusSnapshot } from '../snapshot.js';
import type { StatusSummary } from '../summary.js';

export interface Span {
  readonly label: string;
  readonly kind: 'checkpoint' | 'hook' | 'failed' | 'gap';
  /** Milliseconds since the epoch. */
  readonly start: number;
  readonly durationMs: number;
}

export interface Timeline {
  readonly title: string;
  readonly spans: readonly Span[];
  /** For a term: how long the replica waited for it. That can be weeks, so it is not drawn to scale. */
  readonly waitedMs?: number;
}

const startOf = ({ startedAt }: { startedAt: string }) => Date.parse(startedAt);
const endOf = (checkpoint: PassedCheckpoint) => startOf(checkpoint) + checkpoint.durationMs;

/** Start-up, the current term and the stop, as far as each has come. */
export function timelinesOf(snapshot: StatusSnapshot | StatusSummary, now: number): Timeline[] {
  const { checkpoints, startedAt, runningAt, stoppingAt, term, state } = snapshot;
  const [began, ran, stopped] = [startedAt, runningAt, stoppingAt].map((time) => (time ? Date.parse(time) : undefined));
  const outsideTerms = checkpoints.filter((checkpoint) => checkpoint.term === undefined);
  const ofStop = outsideTerms.filter((checkpoint) => startOf(checkpoint) >= (stopped ?? Infinity));
  const ofStart = outsideTerms.filter(
    (checkpoint) => !ofStop.includes(checkpoint) && startOf(checkpoint) <= (ran ?? Infinity),
  );
  const ofTerm = term === undefined ? [] : latestRound(checkpoints.filter((checkpoint) => checkpoint.term === term));
  const beforeTerm = ofTerm[0] && checkpoints[checkpoints.indexOf(ofTerm[0]) - 1];

  const startEnd = ran ?? stopped ?? now;
  const startTail = ran ? 'until running' : stopped ? 'until told to stop' : 'still starting';
  return [
    { title: 'Start-up', spans: spansOf(ofStart, began, { label: startTail, end: startEnd }) },
    { title: `Term ${term}`, spans: spansOf(ofTerm), waitedMs: beforeTerm && startOf(ofTerm[0]!) - endOf(beforeTerm) },
    {
      title: 'Stop',
      spans: spansOf(ofStop, stopped, state === 'stopping' ? { label: 'still stopping', end: now } : undefined),
    },
  ].filter(({ spans }) => spans.length > 0);
}

/** A term's number can come again, when whatever counts the terms has been reset. */
function latestRound(checkpoints: PassedCheckpoint[]): PassedCheckpoint[] {
  return checkpoints.slice(checkpoints.findLastIndex(({ name }) => name === checkpoints[0]?.name));
}

function spansOf(
  checkpoints: readonly PassedCheckpoint[],
  from?: number,
  tail?: { label: string; end: number },
): Span[] {
  const spans: Span[] = [];
  let reached = from;
  const gap = (label: string, end: number) => {
    if (reached !== undefined && end - reached >= 1)
      spans.push({ label, kind: 'gap', start: reached, durationMs: end - reached });
  };
  checkpoints.forEach((checkpoint, index) => {
    const { name, durationMs, hooks } = checkpoint;
    gap(gapLabel(checkpoints[index - 1]?.name, name), startOf(checkpoint));
    spans.push({ label: name, kind: 'checkpoint', start: startOf(checkpoint), durationMs });
    for (const hook of hooks) {
      spans.push({
        label: hook.name,
        kind: hook.failed ? 'failed' : 'hook',
        start: startOf(hook),
        durationMs: hook.durationMs,
      });
    }
    reached = endOf(checkpoint);
  });
  if (tail) gap(tail.label, tail.end);
  return spans;
}

/** What lies between `beforeCacheSync` and `afterCacheSync` is the "cache sync". */
function gapLabel(previous: string | undefined, next: string): string {
  const step = /^after([A-Z].*)$/.exec(next)?.[1];
  if (!step || previous !== `before${step}`) return `until ${next}`;
  return step.replace(/\B[A-Z]/g, ' $&').toLowerCase();
}
