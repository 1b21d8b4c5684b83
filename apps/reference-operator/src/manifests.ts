import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { generateManifests } from '@keelson/manifests';
import { crds, createOperator, deployment } from './operator.js';

export interface ManifestFlags {
  readonly image: string;
  readonly namespace?: string;
  readonly createNamespace?: boolean;
  readonly output?: string;
}

export async function printManifests({ output, ...options }: ManifestFlags): Promise<void> {
  const { settings, args } = deployment;
  const manifests = generateManifests(createOperator(settings).declarations(), { ...options, args, crds });
  if (!output) return void process.stdout.write(manifests.toYaml());

  for (const [path, text] of manifests.files()) {
    await mkdir(dirname(join(output, path)), { recursive: true });
    await writeFile(join(output, path), text);
  }
  // A CRD's file is named after its group, so renaming the group would leave the old ones behind.
  for (const file of await readdir(join(output, 'crd'))) {
    const isOurs = crds.some(({ plural }) => file.startsWith(`${plural}.`));
    if (isOurs && !manifests.files().has(`crd/${file}`)) await rm(join(output, 'crd', file));
  }
}
