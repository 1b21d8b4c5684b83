import type { Logger } from '@keelson/lifecycle';

type Line = [message: string] | [fields: object, message: string];

/** Adds the key and an id to each line of one pass. Most passes log nothing, so neither is made until needed. */
export function createPassLog(parent: Logger, key: string): Logger {
  let made: Logger | undefined;
  const log = () => (made ??= parent.child({ key, reconcileId: crypto.randomUUID() }));
  return {
    debug: (...line: Line) => log().debug(...(line as [string])),
    info: (...line: Line) => log().info(...(line as [string])),
    warn: (...line: Line) => log().warn(...(line as [string])),
    error: (...line: Line) => log().error(...(line as [string])),
    child: (fields) => log().child(fields),
  };
}
