/** The server insists on six fractional digits. */
export function microTime(epochMs = Date.now()): string {
  return new Date(epochMs).toISOString().replace('Z', '000Z');
}
