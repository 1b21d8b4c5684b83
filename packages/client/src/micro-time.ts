/** Now, as a MicroTime. The server insists on six fractional digits. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
