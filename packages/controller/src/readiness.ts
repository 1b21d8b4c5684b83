import type { Condition, Frozen, KubeObject } from '@keelson/client';
import { isBuiltIn } from './built-in.js';

/** One that has `failed` will not become ready unless something is changed. `message` quotes nothing of a spec. */
export type Readiness =
  { readonly ready: true } | { readonly ready: false; readonly failed: boolean; readonly message: string };

/** The fields that the rules read, of any kind. */
interface Workload extends KubeObject {
  readonly spec?: {
    readonly replicas?: number;
    readonly type?: string;
    readonly updateStrategy?: { readonly type?: string; readonly rollingUpdate?: { readonly partition?: number } };
  };
  readonly status?: Partial<Record<`${string}eplicas` | `${string}umber${string}` | 'observedGeneration', number>> & {
    readonly conditions?: readonly Partial<Condition>[];
    readonly phase?: string;
    readonly currentRevision?: string;
    readonly updateRevision?: string;
    readonly loadBalancer?: { readonly ingress?: readonly unknown[] };
  };
}

/** Returns nothing for an object that is ready. */
type Rule = (object: Workload) => Readiness | false | undefined;

const READY: Readiness = { ready: true };
const waiting = (message: string): Readiness => ({ ready: false, failed: false, message });
const failed = (message: string): Readiness => ({ ready: false, failed: true, message });
const UNSEEN = waiting('its controller has not seen the latest spec');

function conditionOf({ status }: Workload, type: string): Partial<Condition> | undefined {
  return Array.isArray(status?.conditions)
    ? ((status.conditions as (Condition | null)[]).find((each) => each?.type === type) ?? undefined)
    : undefined;
}
const isTrue = (object: Workload, type: string) => conditionOf(object, type)?.status === 'True';
const reasonOf = (object: Workload, type: string) => conditionOf(object, type)?.reason ?? type;

/** These controllers always say which generation they have seen. */
const unlessUnseen = ({ status }: Workload) => status?.observedGeneration === undefined && UNSEEN;
const count = (have = 0, wanted: number, what: string) =>
  have < wanted && waiting(`${have} of ${wanted} pods are ${what}`);
const surplus = (have = 0, wanted: number) => have > wanted && waiting(`${have - wanted} old pods have yet to end`);
const inPhase = ({ status }: Workload, ...phases: string[]) =>
  !phases.includes(status?.phase ?? '') && waiting(`it is ${status?.phase ?? 'Pending'}`);

const RULES: Partial<Record<string, Rule>> = {
  Deployment(object) {
    const { spec: { replicas = 1 } = {}, status = {} } = object;
    if (reasonOf(object, 'Progressing') === 'ProgressDeadlineExceeded')
      return failed('its rollout has passed its deadline');
    return (
      unlessUnseen(object) ||
      count(status.updatedReplicas, replicas, 'up to date') ||
      surplus(status.replicas, replicas) ||
      count(status.availableReplicas, replicas, 'available')
    );
  },
  StatefulSet(object) {
    const { spec: { replicas = 1, updateStrategy } = {}, status = {} } = object;
    const held = updateStrategy?.type === 'OnDelete' ? Infinity : (updateStrategy?.rollingUpdate?.partition ?? 0);
    return (
      unlessUnseen(object) ||
      count(status.updatedReplicas, replicas - held, 'up to date') ||
      surplus(status.replicas, replicas) ||
      count(status.readyReplicas, replicas, 'ready') ||
      (held === 0 && status.currentRevision !== status.updateRevision && waiting('its rollout has not finished'))
    );
  },
  DaemonSet(object) {
    const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled, numberAvailable } = object.status ?? {};
    return (
      unlessUnseen(object) ||
      count(updatedNumberScheduled, wanted, 'up to date') ||
      count(numberAvailable, wanted, 'available')
    );
  },
  ReplicaSet(object) {
    const { spec: { replicas = 1 } = {}, status = {} } = object;
    return (
      unlessUnseen(object) ||
      surplus(status.replicas, replicas) ||
      count(status.availableReplicas, replicas, 'available')
    );
  },
  Job: (object) =>
    isTrue(object, 'Failed')
      ? failed(reasonOf(object, 'Failed'))
      : !isTrue(object, 'Complete') && waiting('it has not completed'),
  Pod(object) {
    if (object.status?.phase === 'Failed') return failed('its containers have failed');
    return object.status?.phase !== 'Succeeded' && !isTrue(object, 'Ready') && waiting('its containers are not ready');
  },
  PersistentVolumeClaim: (object) =>
    object.status?.phase === 'Lost' ? failed('its volume is lost') : inPhase(object, 'Bound'),
  PersistentVolume: (object) => inPhase(object, 'Available', 'Bound'),
  Service: ({ spec, status }) =>
    spec?.type === 'LoadBalancer' &&
    !status?.loadBalancer?.ingress?.length &&
    waiting('its load balancer has no address'),
  CustomResourceDefinition: (object) =>
    conditionOf(object, 'NamesAccepted')?.status === 'False'
      ? failed('its names are taken')
      : !isTrue(object, 'Established') && waiting('it is not established'),
};

/**
 * Whether an object has become what its spec asks for. It is stricter than kstatus: a Job must be complete, and a custom
 * object with a status needs a `Ready` condition that is true of its latest spec.
 *
 * A new custom object has no status yet. Give `hasStatus` if its kind will get one, or it counts as ready.
 */
export function readinessOf(given: Frozen<KubeObject>, { hasStatus = false } = {}): Readiness {
  const object = given as Workload;
  const { apiVersion, kind, metadata, status } = object;
  if (kind === 'PartialObjectMetadata')
    throw new TypeError('readinessOf needs a whole object, and not only its metadata');
  const isCurrent = (seen: number | undefined) => seen === undefined || Number(seen) >= (metadata.generation ?? 0);
  const holds = (type: string) => isTrue(object, type) && isCurrent(conditionOf(object, type)?.observedGeneration);
  if (metadata.deletionTimestamp) return waiting('it is being deleted');
  if (!isCurrent(status?.observedGeneration)) return UNSEEN;
  if (holds('Stalled')) return failed(reasonOf(object, 'Stalled'));
  if (isTrue(object, 'Reconciling')) return waiting(reasonOf(object, 'Reconciling'));

  const builtIn = isBuiltIn({ group: apiVersion.includes('/') ? apiVersion.split('/')[0]! : '' });
  if (builtIn && Object.hasOwn(RULES, kind)) return RULES[kind]!(object) || READY;
  const ready = conditionOf(object, 'Ready');
  if (!ready) return builtIn || (!status && !hasStatus) ? READY : waiting('it has no Ready condition yet');
  return holds('Ready') ? READY : ready.status === 'True' ? UNSEEN : waiting(reasonOf(object, 'Ready'));
}
