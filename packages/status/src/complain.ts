import type { Telemetry } from '@keelson/lifecycle';
import { guardLogger } from '@keelson/lifecycle/internal';
import { causeText, describeCause } from './cause.js';
import { oneLine } from './text.js';

export type Complain = (message: string, thrown: unknown) => void;

/** For errors that have no caller to go to. Without a log they become process warnings, so that none is silent. */
export function complainTo({ log }: Partial<Telemetry> = {}): Complain {
  const guarded = log && guardLogger(log);
  if (guarded) return (message, err) => guarded.error({ err }, message);
  return (message, thrown) =>
    process.emitWarning(oneLine(`${message}: ${causeText(describeCause(thrown))}`), 'KeelsonWarning');
}
