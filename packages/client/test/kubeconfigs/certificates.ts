import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** A certificate for these names and addresses, or else an authority. Without an issuer it signs itself. */
export async function issue(name, issuer, hosts) {
  const { publicKey, privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(Date.now() - 3_600_000),
    publicKey,
    signingKey: issuer?.privateKey ?? privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      hosts
        ? new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })))
        : new x509.BasicConstraintsExtension(true, undefined, true),
    ],
  });
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' });
  return { name, privateKey, key, cert: `${certificate.toString('pem')}\n` };
}
