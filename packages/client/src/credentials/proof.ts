import type { KeyPair } from './certificates.js';

/** What a login yields: headers, a client certificate, or both. */
export interface Proof {
  readonly headers?: Readonly<Record<string, string | string[]>>;
  readonly pair?: KeyPair;
}

/** What a plugin or provider is given to obtain one. */
export interface LoginSettings {
  readonly env: NodeJS.ProcessEnv;
  readonly timeoutMs: number;
  readonly closed: AbortSignal;
}
