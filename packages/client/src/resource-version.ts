/** Whether `version` is `target` or later. Versions of one resource are decimals of any length, too long for a Number. */
export function hasReached(version: string, target: string): boolean {
  return version.length === target.length ? version >= target : version.length > target.length;
}

export function isResourceVersion(value: unknown): value is string {
  return typeof value === 'string' && /^(0|[1-9]\d*)$/.test(value);
}
