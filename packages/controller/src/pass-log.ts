import type { Logger } from '@keelson/lifecycle';
import { describeCause, type Cause } from './reasons.js';

type Line = [message: string] | [fields: object, message: string];

/** Adds the key, an id and the reasons to each line of one pass. Most passes log nothing, so none is made until needed. */
export function createPassLog(parent: Logger, key: string, causes: readonly Cause[], traceFields: object): Logger {
  let made: Logger | undefined;
  const log = () =>
    (made ??= parent.child({
      key,
      reconcileId: crypto.randomUUID(),
      reasons: causes.map(describeCause),
      ...traceFields,
    }));
  return {
    debug: (...line: Line) => log().debug(...(line as [string])),
    info: (...line: Line) => log().info(...(line as [string])),
    warn: (...line: Line) => log().warn(...(line as [string])),
    error: (...line: Line) => log().error(...(line as [string])),
    child: (fields) => log().child(fields),
  };
}
