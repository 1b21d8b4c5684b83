import { ConfigError } from './errors.js';
import type { Impersonation } from './profile.js';

/** Gives `undefined` for what no header can carry, which the HTTP stack would drop or quote in an error. */
export function bearer(token: string): string | undefined {
  const trimmed = token.trim();
  return /^[\x20-\x7e]+$/.test(trimmed) ? `Bearer ${trimmed}` : undefined;
}

export function impersonationHeaders(as: Impersonation | undefined, origin: string): Record<string, string | string[]> {
  if (!as) return {};
  const encode = (value: string): string => {
    if (/\p{Cc}/u.test(value)) throw new ConfigError(`${origin}: an impersonation value holds a control character`);
    // The server reads UTF-8, and Node writes one byte for each character.
    return Buffer.from(value.trim()).toString('latin1');
  };
  const headers: Record<string, string | string[]> = { 'impersonate-user': encode(as.user) };
  // The server would take an empty name to mean "act as yourself".
  if (!headers['impersonate-user']) throw new ConfigError(`${origin}: the user to impersonate is blank`);
  if (as.uid) headers['impersonate-uid'] = encode(as.uid);
  if (as.groups?.length) headers['impersonate-group'] = as.groups.map(encode);
  for (const [key, values] of Object.entries(as.extra ?? {})) {
    const escaped = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29').toLowerCase();
    if (values.length > 0) headers[`impersonate-extra-${escaped}`] = values.map(encode);
  }
  return headers;
}
