import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { ConfigError } from './errors.js';
import type { Pem } from './profile.js';
import { quotePath, readBytes } from './read-file.js';

export interface KeyPair {
  readonly cert: Buffer;
  readonly key: Buffer;
}

/** Checked here because TLS skips what it cannot parse, and would then blame the server's certificate. */
export async function readAuthority(pem: Pem, origin: string): Promise<Buffer> {
  const ca = await readPem(pem, `${origin}: certificate authority`);
  try {
    // As a string it can only be PEM, which is all that TLS takes.
    new X509Certificate(ca.toString());
  } catch (cause) {
    throw new ConfigError(`${origin}: the certificate authority${where(pem)} is not a PEM certificate`, { cause });
  }
  return ca;
}

export async function readKeyPair(pems: { cert: Pem; key: Pem }, origin: string): Promise<KeyPair> {
  const cert = await readPem(pems.cert, `${origin}: client certificate`);
  const key = await readPem(pems.key, `${origin}: client key`);
  const problem = findPairProblem({ cert, key });
  if (!problem) return { cert, key };
  throw new ConfigError(
    `${origin}: the client certificate${where(pems.cert)} and key${where(pems.key)} are not a PEM pair (${problem})`,
  );
}

export function findPairProblem(pair: KeyPair): string | undefined {
  if (pair.cert.length === 0 || pair.key.length === 0) return 'one of them is empty';
  try {
    // The empty passphrase keeps OpenSSL from asking the terminal for one.
    createSecureContext({ ...pair, passphrase: '' });
    return new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key)) ? undefined : 'they do not match';
  } catch (error) {
    return (error as { reason?: string }).reason ?? 'unreadable';
  }
}

async function readPem(pem: Pem, subject: string): Promise<Buffer> {
  if ('data' in pem) return pem.data;
  try {
    return await readBytes(pem.file);
  } catch (error) {
    throw new ConfigError(`${subject}: ${(error as Error).message}`);
  }
}

function where(pem: Pem): string {
  return 'file' in pem ? ` in ${quotePath(pem.file)}` : '';
}
