import type { Condition } from '@keelson/client';
import type { Fields } from '../merge.js';

export type NewCondition = Omit<Condition, 'lastTransitionTime' | 'observedGeneration'>;

const REASON = /^[A-Za-z]([\w,:]{0,1022}\w)?$/;
const MAX_MESSAGE_LENGTH = 32_768;

const conditionsOf = (status: Fields) => (status.conditions ?? []) as Condition[];

export function toCondition(type: string, value: boolean | 'Unknown', reason: string, message = ''): NewCondition {
  checkConditionType(type);
  if (typeof value !== 'boolean' && value !== 'Unknown') {
    throw new TypeError(`the status of the condition ${type} must be true, false or 'Unknown'`);
  }
  if (!REASON.test(reason ?? '')) {
    throw new TypeError(
      `the reason of the condition ${type} must be one CamelCase word, got ${JSON.stringify(reason)}`,
    );
  }
  return {
    type,
    status: value === 'Unknown' ? value : value ? 'True' : 'False',
    reason,
    // Through a Buffer, so that half a surrogate pair is what the server would store, and settles.
    message: Buffer.from(message.slice(0, MAX_MESSAGE_LENGTH)).toString(),
  };
}

export function checkConditionType(type: string): void {
  if (!type || typeof type !== 'string') throw new TypeError('a condition needs a type, such as "Ready"');
}

/** The transition is judged against what is stored, so a condition that flips and flips back within a pass stays put. */
export function withCondition(
  status: Fields,
  stored: Fields,
  next: NewCondition,
  observedGeneration: number | undefined,
): Fields {
  const was = conditionsOf(stored).find(({ type }) => type === next.type);
  const kept = was?.status === next.status ? was.lastTransitionTime : undefined;
  const condition = { lastTransitionTime: kept ?? `${new Date().toISOString().slice(0, 19)}Z`, ...next };
  // Fields that the server or another program added to an equal condition stay, or it would never settle.
  const isSame = kept && was?.reason === next.reason && (was.message ?? '') === next.message;
  const entry = { ...(isSame ? was : condition), ...(observedGeneration !== undefined && { observedGeneration }) };
  const conditions = conditionsOf(status);
  const index = conditions.findIndex(({ type }) => type === next.type);
  return { ...status, conditions: index < 0 ? [...conditions, entry] : conditions.with(index, entry) };
}

export function withoutCondition(status: Fields, type: string): Fields {
  const conditions = conditionsOf(status).filter((condition) => condition.type !== type);
  if (conditions.length === conditionsOf(status).length) return status;
  const { conditions: _removed, ...rest } = status;
  return conditions.length > 0 ? { ...rest, conditions } : rest;
}
