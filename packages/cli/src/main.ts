#!/usr/bin/env node
import { Command, Option } from 'commander';
import type { DevFlags } from './dev/dev.js';
import { manifestIn, packageDirectory } from './installation.js';
import type { ManifestFlags } from './manifests.js';

const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
const operator = () =>
  new Option('--operator <file>', 'the module that exports crds and createOperator').default('src/operator.ts');

// Each command loads only its own code, so that --help is quick.
const program = new Command('keelson')
  .description('Writes, runs and packages Kubernetes operators.')
  .version(manifestIn(packageDirectory).version)
  .showHelpAfterError('Add --help for the usage.');

program
  .command('init')
  .description('write a small working operator, with its tests and Dockerfile')
  .argument('<folder>', 'a new or empty folder')
  .option('--name <name>', "the operator's name (default: the folder's)")
  .addHelpText('after', examples('keelson init my-operator'))
  .action(async (folder: string, flags: { name?: string }) => (await import('./init/init.js')).init(folder, flags));

program
  .command('dev')
  .description('run the operator on a local control plane, and restart it on each save')
  .addOption(operator())
  .option('--crds <path...>', "other projects' CRDs to install: files or folders")
  .addHelpText('after', examples('keelson dev', 'keelson dev --crds vendor/cert-manager.yaml'))
  .action(async (flags: DevFlags) => (await import('./dev/dev.js')).dev(flags));

program
  .command('manifests')
  .description('write the CRDs, RBAC, webhooks and Deployment, as a kustomize folder or a Helm chart')
  .addOption(operator())
  .addOption(new Option('-o, --output <folder>', 'the kustomize folder').default('config').conflicts('helm'))
  .option('--helm <folder>', 'write a Helm chart there instead')
  .option('--image <image>', "the container image (default: the module's, or <name>:latest)")
  .addOption(
    new Option('--namespace <namespace>', 'where the operator runs (default: <name>-system)').conflicts('helm'),
  )
  .addOption(new Option('--create-namespace', 'include that Namespace').conflicts('helm'))
  .option('--no-create-namespace', 'leave it out')
  .option('--alerts', 'include a PrometheusRule with alerts')
  .option('--check', 'write nothing, and fail if the files are stale')
  .addHelpText(
    'after',
    examples('keelson manifests --image example.com/shop:1.0.0', 'keelson manifests --helm chart --check'),
  )
  .action(async (flags: ManifestFlags) => (await import('./manifests.js')).manifests(flags));

program
  .command('import')
  .description('print a TypeScript module with a typed resource for each CRD')
  .argument('[path...]', 'YAML or JSON files, or folders of them; - or nothing is standard input')
  .addHelpText(
    'after',
    examples('keelson import crds/ > src/cert-manager.ts', 'kubectl get crd -o yaml | keelson import > src/cluster.ts'),
  )
  .action(async (paths: string[]) => (await import('./import/command.js')).printImport(paths));

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
