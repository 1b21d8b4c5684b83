import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createAuthority, type Authority } from './certificates.js';

/** The secrets of one control plane, and the flags that hand them to its API server. */
export interface Credentials {
  readonly token: string;
  readonly caFile: string;
  readonly flags: string[];
  readonly serverAuthority: Authority;
  /** Separate, so that client certificates survive a rotation. */
  readonly clientAuthority: Authority;
  rotateServerAuthority(): Promise<void>;
}

export async function createCredentials(directory: string): Promise<Credentials> {
  const file = (name: string) => join(directory, name);

  async function writeServerAuthority(): Promise<Authority> {
    const authority = await createAuthority('keelson-server-ca');
    const { cert, key } = await authority.issueForLoopback();
    await writeFile(file('server.crt'), cert);
    await writeFile(file('server.key'), key);
    // Running clients read this one, and must never see half of it.
    await writeFile(file('ca.crt.new'), authority.cert);
    await rename(file('ca.crt.new'), file('ca.crt'));
    return authority;
  }

  let serverAuthority = await writeServerAuthority();
  const clientAuthority = await createAuthority('keelson-client-ca');
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(file('client-ca.crt'), clientAuthority.cert);
  await writeFile(file('tokens.csv'), `${token},admin,admin,system:masters\n`);
  await writeFile(file('service-accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));

  return {
    token,
    caFile: file('ca.crt'),
    flags: [
      `--tls-cert-file=${file('server.crt')}`,
      `--tls-private-key-file=${file('server.key')}`,
      `--client-ca-file=${file('client-ca.crt')}`,
      `--token-auth-file=${file('tokens.csv')}`,
      `--service-account-key-file=${file('service-accounts.key')}`,
      `--service-account-signing-key-file=${file('service-accounts.key')}`,
    ],
    get serverAuthority() {
      return serverAuthority;
    },
    clientAuthority,
    async rotateServerAuthority() {
      serverAuthority = await writeServerAuthority();
    },
  };
}
