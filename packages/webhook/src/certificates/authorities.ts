import { checkKeyPair, expiryOf, type KeyPair } from './key-pair.js';

/** What the replicas share. Each signs a serving certificate of its own with `issuer`. */
export interface Authorities {
  readonly issuer: KeyPair;
  /** The successor, while the API server is learning to trust it. */
  readonly next?: KeyPair;
  /** The certificates of both, and of earlier issuers until they expire: a replica may still be serving under one. */
  readonly trusted: readonly string[];
}

export interface Rotation {
  readonly validityMs: number;
  /** Whether every bundle has held `next` for long enough. */
  readonly nextIsTrusted: boolean;
  readonly issue: () => Promise<KeyPair>;
}

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n/g;

/** Takes the step of rotation that is due. Returns the same value when none is. */
export async function rotate(current: Authorities | undefined, rotation: Rotation): Promise<Authorities> {
  const leftMs = (cert: string) => expiryOf(cert) - Date.now();
  const trusted = current?.trusted.filter((cert) => leftMs(cert) > 0) ?? [];
  const next = current?.next && leftMs(current.next.cert) > 0 ? current.next : undefined;

  if (!current || leftMs(current.issuer.cert) <= 0) {
    if (next) return { issuer: next, trusted };
    const issuer = await rotation.issue();
    return { issuer, trusted: [...trusted, issuer.cert] };
  }
  if (next && rotation.nextIsTrusted) return { issuer: next, trusted };
  if (!next && leftMs(current.issuer.cert) < rotation.validityMs / 3) {
    const successor = await rotation.issue();
    return { issuer: current.issuer, next: successor, trusted: [...trusted, successor.cert] };
  }
  return trusted.length === current.trusted.length ? current : { issuer: current.issuer, next, trusted };
}

/** In base64, as the Secret and the `caBundle` fields hold it. */
export function bundleOf({ trusted }: Authorities): string {
  return encode(trusted.join(''));
}

/** A merge patch for the Secret's `data`. */
export function toSecretData(authorities: Authorities): Record<string, string | null> {
  const { issuer, next } = authorities;
  return {
    'ca.crt': bundleOf(authorities),
    'issuer.crt': encode(issuer.cert),
    'issuer.key': encode(issuer.key),
    'next-issuer.crt': next ? encode(next.cert) : null,
    'next-issuer.key': next ? encode(next.key) : null,
  };
}

/** Throws when the data is damaged. */
export function fromSecretData(data: Readonly<Record<string, string>>): Authorities {
  const text = (key: string) => Buffer.from(data[key] ?? '', 'base64').toString();
  const trusted: string[] = text('ca.crt').match(PEM_CERTIFICATE) ?? [];
  trusted.forEach(expiryOf);
  const pair = (stem: string) => {
    const found = { cert: text(`${stem}.crt`), key: text(`${stem}.key`) };
    checkKeyPair(found, stem);
    if (!trusted.includes(found.cert)) throw new Error(`ca.crt lacks ${stem}.crt`);
    return found;
  };
  return { issuer: pair('issuer'), next: data['next-issuer.crt'] ? pair('next-issuer') : undefined, trusted };
}

function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}
