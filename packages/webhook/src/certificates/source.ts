import type { Access } from '@keelson/client';
import type { KeyPair } from './key-pair.js';

export interface CertificateSink {
  /** Serves this pair from now on. Throws, and keeps the one before, if TLS cannot use it. */
  present(pair: KeyPair): void;
  /** Says what is wrong, or that nothing is. */
  setTrouble(error: Error | undefined): void;
}

/** Keeps the certificate current until the signal aborts. It never rejects. */
export type Maintain = (signal: AbortSignal) => Promise<void>;

export interface CertificateSource {
  access(): Access[];
  /** Presents a first pair, or rejects. */
  load(signal: AbortSignal, sink: CertificateSink): Promise<Maintain>;
}
