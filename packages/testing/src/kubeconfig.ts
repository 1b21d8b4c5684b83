import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';

/** Resolves the path of a new kubeconfig. It names the CA by path, so it stays valid when the CA is rotated. */
export async function writeKubeconfig(
  directory: string,
  { url, caFile, token, namespace }: { url: string; caFile: string; token: string; namespace?: string },
): Promise<string> {
  const path = join(directory, `${randomUUID().slice(0, 8)}.kubeconfig`);
  const name = 'keelson';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server: url, 'certificate-authority': caFile } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    'current-context': name,
  };
  await writeFile(path, stringify(config), { mode: 0o600 });
  return path;
}
