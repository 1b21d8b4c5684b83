import type { Declarations, Resource } from '@keelson/client';
import { resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';

/** A rule of a Role or ClusterRole. */
export interface PolicyRule {
  readonly apiGroups?: readonly string[];
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly nonResourceURLs?: readonly string[];
  readonly verbs: readonly string[];
}

/** What `manager.declarations()` returns, with defaults for declarations that are written by hand. */
export interface OperatorDeclarations extends Omit<Declarations, 'leaderElection' | 'hasLeaderWork' | 'finalizers'> {
  /** The Lease is named after the operator, and fenced, unless this says otherwise. @defaultValue no election */
  readonly leaderElection?: Partial<NonNullable<Declarations['leaderElection']>>;
  /** @defaultValue true */
  readonly hasLeaderWork?: boolean;
  /** @defaultValue none */
  readonly finalizers?: Declarations['finalizers'];
}

export interface ManifestOptions {
  /** The operator's container image. */
  readonly image: string;
  /** Where the operator runs. @defaultValue `${name}-system` */
  readonly namespace?: string;
  /**
   * Whether the Namespace is among the manifests, and so is deleted or pruned with them.
   * @defaultValue true for `${name}-system`, and false for `default` and `kube-*`. Required for any other.
   */
  readonly createNamespace?: boolean;
  /** The kinds that this operator defines. Versions of one kind become one CRD. */
  readonly crds?: readonly Resource[];
  /** Further rights, granted in every namespace. */
  readonly rules?: readonly PolicyRule[];
  /** Adds a PodMonitor and a PrometheusRule, which need the Prometheus operator. @defaultValue false */
  readonly alerts?: boolean;
  /** The container's arguments. */
  readonly args?: readonly string[];
  /** The container's environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** Leader work without leader election allows only 1. @defaultValue 2 if `leaderElection` was asked for, else 1 */
  readonly replicas?: number;
  /** The container's requests and limits. @defaultValue requests of 100m CPU and 128Mi, and no limits */
  readonly resources?: {
    readonly requests?: Readonly<Record<string, string>>;
    readonly limits?: Readonly<Record<string, string>>;
  };
  /** The user id. `'image'` leaves it to the image or the platform, as OpenShift needs. @defaultValue 65532 */
  readonly runAsUser?: number | 'image';
  /** The TLS Secret to mount at the webhook's `certificateDirectory`. @defaultValue `${name}-webhook-tls` */
  readonly certificateSecret?: string;
  /** The cert-manager Certificate, in the operator's namespace, whose CA cert-manager is to inject. */
  readonly certManagerCertificate?: string;
  /** The PEM of the CA that signed `certificateSecret`, when nothing injects it. */
  readonly caBundle?: string;
}

/** The declarations and options together, checked, with their defaults. */
export type Operator = Declarations &
  ManifestOptions &
  Required<Pick<ManifestOptions, 'namespace' | 'createNamespace' | 'replicas'>> & {
    /** Whether every pod, that of the previous release too, can be trusted to respect the Lease. */
    readonly asksForElection: boolean;
  };

const OWNER = 'generateManifests';
const isText = (value: unknown) => typeof value === 'string';
const matching = (expected: string, pattern: RegExp) =>
  option.rule(expected, (value) => isText(value) && pattern.test(value));
const listOf = (expected: string, accepts: (item: unknown) => boolean) =>
  option.rule(`an array of ${expected}`, (value) => Array.isArray(value) && value.every(accepts));
const strings = listOf('strings', isText);
const stringMap = option.rule(
  'an object of strings',
  (value) => !option.object(value) && Object.values(value as object).every(isText),
);
const label = matching('at most 63 lower-case letters, digits and hyphens', /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
const objectName = matching('the name of an object', /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/);
const fixedPort = option.rule('a fixed port, from 1 to 65535', (value) => !option.port(value) && value !== 0);

export function resolveOperator(declarations: OperatorDeclarations, options: ManifestOptions): Operator {
  checkDeclarations(declarations);
  checkOptions(OWNER, options, {
    image: option.required(matching('an image reference', /^\S+$/)),
    namespace: label,
    createNamespace: option.boolean,
    crds: listOf('resources', (item) => !resourceOption(item)),
    rules: option.array,
    alerts: option.boolean,
    args: strings,
    env: stringMap,
    replicas: option.count,
    resources: option.object,
    runAsUser: option.rule("a user id above 0, or 'image'", (value) => value === 'image' || !option.count(value)),
    certificateSecret: objectName,
    certManagerCertificate: objectName,
    caBundle: option.any,
  });
  checkOptions(`${OWNER}: resources`, options.resources ?? {}, { requests: stringMap, limits: stringMap });
  options.rules?.forEach(checkRule);
  checkCertificates(declarations, options);
  const { name, leaderElection: given, hasLeaderWork = true, finalizers = [] } = declarations;
  const leaderElection = given && {
    name: given.name ?? name,
    namespace: given.namespace,
    fence: given.fence ?? true,
    sharded: given.sharded,
  };
  const asksForElection = Boolean(given && (given.sharded || !given.byDefault));
  const { namespace = `${name}-system`, replicas = asksForElection ? 2 : 1 } = options;
  const { createNamespace = createsByDefault(name, namespace) } = options;
  if (replicas > 1 && hasLeaderWork && !leaderElection) {
    throw new TypeError(
      `${OWNER}: with no leader election, each of the ${replicas} replicas would do the leader's work: ` +
        "turn on the manager's leaderElection, or run one replica",
    );
  }
  const settled = { leaderElection, asksForElection, hasLeaderWork, finalizers, namespace, createNamespace, replicas };
  return { ...declarations, ...options, ...settled };
}

/** Neither guess is safe for a namespace that others may use: one deletes it with the operator, and one gets it pruned. */
function createsByDefault(name: string, namespace: string): boolean {
  if (/^(default$|kube-)/.test(namespace)) return false;
  if (namespace === `${name}-system`) return true;
  throw new TypeError(
    `${OWNER}: namespace '${namespace}' needs createNamespace. Give true if it is this operator's alone: deleting the ` +
      'manifests then deletes all that it holds. Give false if it is made elsewhere: if earlier manifests held it, ' +
      'first keep your GitOps tool from pruning it',
  );
}

function checkDeclarations(declarations: OperatorDeclarations): void {
  if (!Array.isArray(declarations?.access)) {
    throw new TypeError(`${OWNER}: the first argument must be declarations, such as manager.declarations()`);
  }
  const { name, probesPort, metricsPort, shutdownGraceMs, webhooks, leaderElection } = declarations;
  const rules = {
    // `<name>-conversion` has to be the name of a Service.
    name: option.required(
      matching('at most 52 lower-case letters, digits and hyphens, from a letter', /^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$/),
    ),
    probesPort: fixedPort,
    metricsPort: fixedPort,
    webhookPort: fixedPort,
    shutdownGraceMs: option.required(option.delay),
  };
  const values = { name, probesPort, metricsPort, webhookPort: webhooks?.port, shutdownGraceMs };
  checkOptions(`${OWNER}: declarations`, values, rules);
  if (!leaderElection) return;
  const lease = { name: leaderElection.name, namespace: leaderElection.namespace };
  checkOptions(`${OWNER}: declarations.leaderElection`, lease, { name: objectName, namespace: label });
}

function checkRule(rule: PolicyRule, index: number): void {
  const owner = `${OWNER}: rules[${index}]`;
  const some = (expected: string, accepts: (item: unknown) => boolean) =>
    option.rule(
      `an array of one or more ${expected}`,
      (value) => Array.isArray(value) && value.length > 0 && value.every(accepts),
    );
  const names = some('names', (item) => !option.required(option.text)(item));
  const needed = option.required(names);
  if ('nonResourceURLs' in Object(rule)) return checkOptions(owner, rule, { verbs: needed, nonResourceURLs: needed });
  const apiGroups = option.required(some("groups ('' is the core group)", isText));
  checkOptions(owner, rule, { apiGroups, resources: needed, resourceNames: names, verbs: needed });
}

function checkCertificates({ webhooks }: OperatorDeclarations, options: ManifestOptions): void {
  const given = (['certificateSecret', 'certManagerCertificate', 'caBundle'] as const).find((name) => options[name]);
  if (given && !webhooks?.certificateDirectory) {
    throw new TypeError(`${OWNER}: ${given} needs a webhook server that reads a certificateDirectory`);
  }
  // Checked here, since `checkOptions` would quote a key that was given by mistake.
  const { caBundle } = options;
  if (caBundle !== undefined && !/^(?![^]*PRIVATE KEY)[^]*-----BEGIN CERTIFICATE-----/.test(caBundle)) {
    throw new TypeError(`${OWNER}: caBundle must hold PEM certificates, and no key`);
  }
  if (caBundle && options.certManagerCertificate) {
    throw new TypeError(`${OWNER}: give caBundle or certManagerCertificate, not both`);
  }
}
