import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { generateManifests } from '@keelson/manifests';
import { Command } from 'commander';
import { IPClaim, IPPool } from './api.js';
import { addFlags, toSettings, type Flags } from './flags.js';
import { createOperator } from './operator.js';

export interface ManifestFlags {
  readonly image: string;
  readonly namespace?: string;
  readonly createNamespace?: boolean;
  readonly output?: string;
}

/** The pod's arguments. The manifests are those of an operator that is given exactly these. */
const ARGS = [
  '--leader-elect',
  '--leader-elect-fence',
  '--health-probe-bind-address=:8081',
  '--metrics-bind-address=:8080',
  '--webhook-bind-address=:9443',
];

export async function printManifests({ output, ...options }: ManifestFlags): Promise<void> {
  const flags = addFlags(new Command()).parse(ARGS, { from: 'user' }).opts<Flags>();
  const declarations = createOperator(toSettings(flags)).declarations();
  const manifests = generateManifests(declarations, { ...options, args: ARGS, crds: [IPPool, IPClaim] });
  if (!output) return void process.stdout.write(manifests.toYaml());

  for (const [path, text] of manifests.files()) {
    await mkdir(dirname(join(output, path)), { recursive: true });
    await writeFile(join(output, path), text);
  }
  // A CRD's file is named after its group, so renaming the group would leave the old ones behind.
  for (const file of await readdir(join(output, 'crd'))) {
    const isOurs = [IPPool, IPClaim].some(({ plural }) => file.startsWith(`${plural}.`));
    if (isOurs && !manifests.files().has(`crd/${file}`)) await rm(join(output, 'crd', file));
  }
}
