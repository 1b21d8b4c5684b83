import { Command } from 'commander';
import { OPERATOR } from './api.js';
import { addFlags, boolean, inTermsOfFlags, toSettings, type Flags } from './flags.js';
import type { ManifestFlags } from './manifests.js';
import { createOperator } from './operator.js';

const program = addFlags(new Command(OPERATOR))
  .description('Hands out IP addresses from IPPools to IPClaims.')
  .action((flags: Flags) => createOperator(toSettings(flags)).run());

program
  .command('manifests')
  .description('print the CRDs, RBAC, webhook configuration, fence policy and Deployment')
  .option('--image <image>', 'the container image', `${OPERATOR}:latest`)
  .option('--namespace <namespace>', `where the operator runs (default: ${OPERATOR}-system)`)
  .option('--create-namespace <bool>', 'whether to include that Namespace; needed with --namespace', boolean)
  .option('--output <folder>', 'write a kustomize folder instead')
  .action(async (flags: ManifestFlags) => (await import('./manifests.js')).printManifests(flags));

try {
  await program.parseAsync();
} catch (error) {
  // Exits outright, since work that overran the stop may still be holding the process open.
  process.stderr.write(`error: ${inTermsOfFlags((error as Error).message)}\n`, () => process.exit(1));
}
