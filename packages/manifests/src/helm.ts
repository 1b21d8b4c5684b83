import { resourceName } from '@keelson/client/internal';
import { layoutOf } from './generate.js';
import type { Manifest } from './manifest.js';
import { resolveOperator, type ManifestOptions, type Operator, type OperatorDeclarations } from './options.js';
import { toYaml } from './yaml.js';

/** Stands for the namespace until the YAML has been written. It is a DNS label, as the generators demand. */
const NAMESPACE = 'keelson-chart-namespace';
const valueAt = (name: string) => `keelson-chart-value-${name}`;
/** Helm would run the first as code, and drop the second. */
const TEMPLATE_TEXT = /\{(?=\{)|<(?=no value>)/g;

const SCHEDULING = { nodeSelector: {}, tolerations: [], affinity: {}, priorityClassName: '', imagePullSecrets: [] };

interface Deployment {
  replicas: unknown;
  template: { spec: { containers: [{ image: unknown; resources: unknown }]; topologySpreadConstraints: unknown } };
}

/**
 * The same objects as a Helm chart, by the path of each file. The CRDs are templates, so that an upgrade updates them, and an
 * uninstall keeps them. It holds no Namespace.
 */
export function generateHelmChart(declarations: OperatorDeclarations, options: ManifestOptions): Map<string, string> {
  const operator = resolveOperator(declarations, { ...options, namespace: NAMESPACE, createNamespace: false });
  const layout = layoutOf(operator);
  const deployment = layout.flatMap(([, objects]) => objects).find(({ kind }) => kind === 'Deployment')!;
  const values = { namespace: options.namespace ?? '', ...takeValues(deployment.spec as Deployment) };
  const version = /:v?(\d+\.\d+\.\d+)$/.exec(operator.image)?.[1] ?? '0.1.0';
  const chart = { apiVersion: 'v2', name: operator.name, version, appVersion: version, kubeVersion: '>=1.30.0-0' };
  const templates = layout.map(([path, objects]): [string, string] => [
    `templates/${path}`,
    objects.map((object) => toTemplate(object, operator)).join('---\n'),
  ]);
  return new Map([
    ['Chart.yaml', toYaml([chart])],
    ['values.yaml', `# An empty namespace stands for that of the release.\n${toYaml([values])}`],
    ['README.md', `# ${operator.name}\n\n${uninstallNotes(operator, '```sh\n', '```\n')}`],
    ['templates/NOTES.txt', uninstallNotes(operator, '', '')],
    ...templates,
  ]);
}

/** Leaves a placeholder for each. */
function takeValues(spec: Deployment) {
  const pod = spec.template.spec;
  const [container] = pod.containers;
  const ofPod = { ...SCHEDULING, topologySpreadConstraints: pod.topologySpreadConstraints };
  const values = { image: container.image, replicas: spec.replicas, resources: container.resources, ...ofPod };
  const placeholders = (...names: string[]) => Object.fromEntries(names.map((name) => [name, valueAt(name)]));
  Object.assign(spec, placeholders('replicas'));
  Object.assign(container, placeholders('image', 'resources'));
  Object.assign(pod, placeholders(...Object.keys(ofPod)));
  return values;
}

function toTemplate(object: Manifest, { hasLeaderWork, leaderElection }: Operator): string {
  const { kind, metadata } = object;
  const kept = { ...metadata, annotations: { ...metadata.annotations, 'helm.sh/resource-policy': 'keep' } };
  const mustQuote = (text: string) => text.includes(NAMESPACE) || text.search(TEMPLATE_TEXT) >= 0;
  // Within double quotes, an escape hides a user's text from Helm, and YAML gives it back.
  const text = toYaml([kind === 'CustomResourceDefinition' ? { ...object, metadata: kept } : object], mustQuote)
    .replace(TEMPLATE_TEXT, (character) => `\\x${character.charCodeAt(0).toString(16)}`)
    .replaceAll(NAMESPACE, '{{ .Values.namespace | default .Release.Namespace }}')
    .replace(new RegExp(valueAt('(\\w+)'), 'g'), '{{ toJson .Values.$1 }}');
  const ifSeveral = (body: string) => `{{- if gt (int .Values.replicas) 1 }}\n${body}{{- end }}\n`;
  if (kind === 'PodDisruptionBudget') return ifSeveral(text);
  const isAlone = kind === 'Deployment' && hasLeaderWork && !leaderElection;
  return isAlone
    ? ifSeveral('{{ fail "this operator elects no leader, so it allows only one replica" }}\n') + text
    : text;
}

function uninstallNotes({ finalizers }: Operator, open: string, close: string): string {
  const kept = '`helm uninstall` keeps the CRDs and every object of their kinds. A new install carries on with them.\n';
  if (finalizers.length === 0) return kept;
  const commands = finalizers.map(({ name, resource }) => {
    const kind = resourceName(resource);
    const patch = `[{"op":"test","path":"/metadata/finalizers/0","value":"${name}"},{"op":"remove","path":"/metadata/finalizers/0"}]`;
    return `kubectl patch ${kind} NAME${resource.scope === 'Namespaced' ? ' -n NAMESPACE' : ''} --type=json -p '${patch}'\n`;
  });
  return (
    `${kept}\nDelete the objects that you no longer want before the uninstall, so that the operator cleans up after them. ` +
    'Afterwards, its finalizer holds each one. To release an object with no clean-up, run this, with the ' +
    `finalizer's position in place of 0:\n\n${open}${commands.join('')}${close}`
  );
}
