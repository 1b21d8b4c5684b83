// What anyone who can reach the port may see: states, reasons, counts, times, and the names that the author gave in code.
// Fields are copied by name, so that a new one stays private until it is added here.
import type { ComponentDetails } from '@keelson/lifecycle';
import type { ComponentSnapshot, Transition, StatusSnapshot } from './snapshot.js';

/** The snapshot without object names and error text. Replicas are named after their pods, so those names go too. */
export interface StatusSummary extends Omit<StatusSnapshot, 'identity' | 'wedged'> {
  readonly detailsWithheld: true;
  readonly wedged: readonly Omit<StatusSnapshot['wedged'][number], 'message'>[];
}

/** Any error can have a `reason`, and in Node's TLS errors it is a sentence that names hosts. Only one CamelCase word passes. */
export function publicReason(reason: string): string {
  return /^[A-Z][A-Za-z0-9]{0,63}$/.test(reason) ? reason : 'Error';
}

export function summarize(snapshot: StatusSnapshot): StatusSummary {
  const { name, leader, term, fenced, startedAt, runningAt, stoppingAt, checkpoints, build, lastTerm, eventLoop } =
    snapshot;
  return {
    name,
    detailsWithheld: true,
    leader,
    term,
    fenced,
    build,
    shards: snapshot.shards?.map(({ index, term }) => ({ index, term })),
    lastTerm: lastTerm && { ...lastTerm, message: undefined },
    eventLoop: eventLoop && { lagMs: eventLoop.lagMs },
    ...summarizeState(snapshot),
    startedAt,
    runningAt,
    stoppingAt,
    components: snapshot.components.map(summarizeComponent),
    checkpoints,
    wedged: snapshot.wedged.map(({ name, since, reason }) => ({ name, since, reason: publicReason(reason) })),
    checks: snapshot.checks.map(({ probe, name, ok, checkedAt }) => ({ probe, name, ok, checkedAt })),
  };
}

function summarizeState({ state, since, reason }: Transition): Transition {
  return { state, since, reason: reason === undefined ? undefined : publicReason(reason) };
}

function summarizeComponent(component: ComponentSnapshot): ComponentSnapshot {
  const { name, kind, critical, details } = component;
  return { name, kind, critical, ...summarizeState(component), details: details && counts(details) };
}

function counts(details: ComponentDetails): ComponentDetails {
  const { objects, queueDepth, lastContact, failingKeys, givenUpKeys, certificateExpiresAt } = details;
  return { objects, queueDepth, lastContact, failingKeys, givenUpKeys, certificateExpiresAt };
}
