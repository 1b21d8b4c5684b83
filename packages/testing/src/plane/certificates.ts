import { KeyObject, webcrypto } from 'node:crypto';
import type { Extension, JsonName } from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;

/** A certificate and its private key, both PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Authority {
  /** PEM. */
  readonly cert: string;
  issueForLoopback(): Promise<KeyPair>;
  issueForUser(user: string, groups: string[]): Promise<KeyPair>;
}

export async function createAuthority(name: string): Promise<Authority> {
  // Loaded late, as it is slow to import; it needs the polyfill first.
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const generateKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const common = {
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + 365 * DAY_MS),
  };

  const rootKeys = await generateKeys();
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: [{ CN: [`${name}-${webcrypto.randomUUID()}`] }],
    keys: rootKeys,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });

  async function issue(subject: JsonName, extensions: Extension[]): Promise<KeyPair> {
    const { publicKey, privateKey } = await generateKeys();
    const cert = await x509.X509CertificateGenerator.create({
      ...common,
      subject,
      issuer: root.subjectName,
      publicKey,
      signingKey: rootKeys.privateKey,
      extensions,
    });
    const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
    return { cert: `${cert.toString('pem')}\n`, key };
  }

  return {
    cert: `${root.toString('pem')}\n`,
    issueForLoopback: () =>
      issue(
        [{ CN: ['localhost'] }],
        [
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension([
            { type: 'ip', value: '127.0.0.1' },
            { type: 'dns', value: 'localhost' },
          ]),
        ],
      ),
    issueForUser: (user, groups) =>
      issue(
        [...groups.map((group) => ({ O: [group] })), { CN: [user] }],
        [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])],
      ),
  };
}
