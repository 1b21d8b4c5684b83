import { createPrivateKey, X509Certificate } from 'node:crypto';

/** Both in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

/** Throws, naming the faulty half, unless the two can be read and belong together. No error quotes either. */
export function checkKeyPair({ cert, key }: KeyPair, stem: string): void {
  const certificate = reading(`${stem}.crt holds no PEM certificate`, () => new X509Certificate(cert));
  const privateKey = reading(`${stem}.key holds no unencrypted PEM private key`, () => createPrivateKey(key));
  if (!certificate.checkPrivateKey(privateKey)) throw new Error(`${stem}.key does not belong to ${stem}.crt`);
}

/** In milliseconds since the epoch. */
export function expiryOf(cert: string): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

function reading<T>(failure: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Error(failure, { cause });
  }
}
