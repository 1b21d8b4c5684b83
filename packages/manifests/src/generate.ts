import { resourceName } from '@keelson/client/internal';
import { fencePolicy } from '@keelson/leader-election';
import { alertManifests } from './alerts.js';
import { cleanupPolicy } from './cleanup-policy.js';
import { customResourceDefinition } from './crd.js';
import { deploymentManifests } from './deployment.js';
import { plainJson, type Manifest } from './manifest.js';
import { resolveOperator, type ManifestOptions, type Operator, type OperatorDeclarations } from './options.js';
import { rbacManifests } from './rbac.js';
import { lossesWithoutConversion, type CrdVersion } from './versions.js';
import { webhookConfigurations, webhookServices, withConversion } from './webhooks.js';
import { toKustomizeYaml, toYaml } from './yaml.js';

/** On all but the Namespace and the CRDs, so that `kubectl delete -l` removes the operator and nothing of its users'. */
const UNINSTALL_LABEL = { 'keelson.dev/uninstall': 'true' };

/** Everything that installs an operator. The same input always gives the same text. */
export interface Manifests {
  /** In the order in which to apply them. An edit to one shows in `toYaml()` and `files()`. */
  readonly objects: readonly Manifest[];
  /** One YAML stream, for `kubectl apply --server-side -f -`. */
  toYaml(): string;
  /** The text of each file of a folder for `kubectl apply --server-side -k`, by its relative path. `crd/` holds only CRDs. */
  files(): Map<string, string>;
}

type File = [path: string, objects: Manifest[]];

/**
 * Turns what an operator declares into the objects that install it. It needs no cluster.
 * @example
 * process.stdout.write(generateManifests(manager.declarations(), { image, crds: [Ticket] }).toYaml());
 */
export function generateManifests(declarations: OperatorDeclarations, options: ManifestOptions): Manifests {
  const files = layoutOf(resolveOperator(declarations, options));
  const objects = Object.freeze(files.flatMap(([, inFile]) => inFile));
  const kustomization = {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: files.map(([path]) => path),
  };
  return {
    objects,
    toYaml: () => toYaml(objects),
    files: () =>
      new Map(files.map(([path, inFile]) => [path, toKustomizeYaml(path, inFile)])).set(
        'kustomization.yaml',
        toYaml([kustomization]),
      ),
  };
}

/** The objects of each file that has any, in the order in which to apply them. */
export function layoutOf(operator: Operator): File[] {
  const crds = withConversion(definitions(operator), operator);
  crds.forEach(checkConversion);
  const rbac = rbacManifests(operator);
  const holdingUsersData: File[] = [
    ['namespace.yaml', namespaceManifests(operator)],
    ...crds.map((crd): File => [`crd/${crd.metadata.name}.yaml`, [crd]]),
  ];
  const removable: File[] = [
    ['rbac.yaml', rbac],
    ['cleanup.yaml', cleanupPolicy(operator, rbac)],
    ['fence.yaml', fenceManifests(operator)],
    ['services.yaml', webhookServices(operator)],
    ['deployment.yaml', deploymentManifests(operator)],
    ['alerts.yaml', alertManifests(operator)],
    // Last, so that they cannot refuse anything that the operator needs to start.
    ['webhooks.yaml', webhookConfigurations(operator)],
  ];
  const layout = [
    ...holdingUsersData,
    ...removable.map(([path, inFile]): File => [path, inFile.map(withUninstallLabel)]),
  ];
  return plainJson(layout).filter(([, objects]) => objects.length > 0);
}

function definitions({ crds, standardStatus = [] }: Operator): Manifest[] {
  const distinct = [...new Set(crds)];
  const names = [...new Set(distinct.map(resourceName))].sort();
  return names.map((name) =>
    customResourceDefinition(...distinct.filter((each) => resourceName(each) === name), {
      standardStatus: standardStatus.some((each) => resourceName(each) === name),
    }),
  );
}

function checkConversion({ metadata, spec }: Manifest): void {
  const { versions, conversion } = spec as { versions: CrdVersion[]; conversion?: { webhook?: object } };
  const losses = conversion?.webhook ? [] : lossesWithoutConversion(versions);
  if (losses.length === 0) return;
  throw new TypeError(
    `generateManifests: ${metadata.name} would lose data, since it has no conversion route and ${losses.join('; ')}. ` +
      'Add one with webhooks.convert(), or give the versions the same fields',
  );
}

function withUninstallLabel(manifest: Manifest): Manifest {
  const { metadata } = manifest;
  return { ...manifest, metadata: { ...metadata, labels: { ...metadata.labels, ...UNINSTALL_LABEL } } };
}

function namespaceManifests({ namespace: name, createNamespace }: Operator) {
  return createNamespace ? [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }] : [];
}

function fenceManifests({ namespace, leaderElection }: Operator): Manifest[] {
  if (!leaderElection?.fence) return [];
  const lease = {
    name: leaderElection.name,
    namespace: leaderElection.namespace ?? namespace,
    sharded: leaderElection.sharded,
  };
  return fencePolicy(lease).map((manifest) => ({ ...manifest }));
}
