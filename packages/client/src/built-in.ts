import type * as models from '@kubernetes/client-node';
import type { KubeObject } from './object.js';
import { defineResource, type Resource } from './resource.js';
import type { WireObject } from './wire.js';

function builtIn<T extends KubeObject>(group: string, kind: string, plural: string, scope?: 'Cluster'): Resource<T> {
  return defineResource<KubeObject>({ group, version: 'v1', kind, plural, scope }) as Resource<T>;
}

// Each name is both a descriptor and the type of its objects.

export type ConfigMap = WireObject<models.V1ConfigMap>;
export const ConfigMap: Resource<ConfigMap> = builtIn('', 'ConfigMap', 'configmaps');

export type Namespace = WireObject<models.V1Namespace>;
export const Namespace: Resource<Namespace> = builtIn('', 'Namespace', 'namespaces', 'Cluster');

export type Node = WireObject<models.V1Node>;
export const Node: Resource<Node> = builtIn('', 'Node', 'nodes', 'Cluster');

export type PersistentVolume = WireObject<models.V1PersistentVolume>;
export const PersistentVolume: Resource<PersistentVolume> = builtIn(
  '',
  'PersistentVolume',
  'persistentvolumes',
  'Cluster',
);

export type PersistentVolumeClaim = WireObject<models.V1PersistentVolumeClaim>;
export const PersistentVolumeClaim: Resource<PersistentVolumeClaim> = builtIn(
  '',
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
);

export type Pod = WireObject<models.V1Pod>;
export const Pod: Resource<Pod> = builtIn('', 'Pod', 'pods');

export type Secret = WireObject<models.V1Secret>;
export const Secret: Resource<Secret> = builtIn('', 'Secret', 'secrets');

export type Service = WireObject<models.V1Service>;
export const Service: Resource<Service> = builtIn('', 'Service', 'services');

export type ServiceAccount = WireObject<models.V1ServiceAccount>;
export const ServiceAccount: Resource<ServiceAccount> = builtIn('', 'ServiceAccount', 'serviceaccounts');

export type MutatingWebhookConfiguration = WireObject<models.V1MutatingWebhookConfiguration>;
export const MutatingWebhookConfiguration: Resource<MutatingWebhookConfiguration> = builtIn(
  'admissionregistration.k8s.io',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  'Cluster',
);

export type ValidatingWebhookConfiguration = WireObject<models.V1ValidatingWebhookConfiguration>;
export const ValidatingWebhookConfiguration: Resource<ValidatingWebhookConfiguration> = builtIn(
  'admissionregistration.k8s.io',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
  'Cluster',
);

export type CustomResourceDefinition = WireObject<models.V1CustomResourceDefinition>;
export const CustomResourceDefinition: Resource<CustomResourceDefinition> = builtIn(
  'apiextensions.k8s.io',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'Cluster',
);

export type DaemonSet = WireObject<models.V1DaemonSet>;
export const DaemonSet: Resource<DaemonSet> = builtIn('apps', 'DaemonSet', 'daemonsets');

export type Deployment = WireObject<models.V1Deployment>;
export const Deployment: Resource<Deployment> = builtIn('apps', 'Deployment', 'deployments');

export type ReplicaSet = WireObject<models.V1ReplicaSet>;
export const ReplicaSet: Resource<ReplicaSet> = builtIn('apps', 'ReplicaSet', 'replicasets');

export type StatefulSet = WireObject<models.V1StatefulSet>;
export const StatefulSet: Resource<StatefulSet> = builtIn('apps', 'StatefulSet', 'statefulsets');

export type SelfSubjectReview = WireObject<models.V1SelfSubjectReview>;
export const SelfSubjectReview: Resource<SelfSubjectReview> = builtIn(
  'authentication.k8s.io',
  'SelfSubjectReview',
  'selfsubjectreviews',
  'Cluster',
);

export type SelfSubjectAccessReview = WireObject<models.V1SelfSubjectAccessReview>;
export const SelfSubjectAccessReview: Resource<SelfSubjectAccessReview> = builtIn(
  'authorization.k8s.io',
  'SelfSubjectAccessReview',
  'selfsubjectaccessreviews',
  'Cluster',
);

export type CronJob = WireObject<models.V1CronJob>;
export const CronJob: Resource<CronJob> = builtIn('batch', 'CronJob', 'cronjobs');

export type Job = WireObject<models.V1Job>;
export const Job: Resource<Job> = builtIn('batch', 'Job', 'jobs');

export type Lease = WireObject<models.V1Lease>;
export const Lease: Resource<Lease> = builtIn('coordination.k8s.io', 'Lease', 'leases');

export type EndpointSlice = WireObject<models.V1EndpointSlice>;
export const EndpointSlice: Resource<EndpointSlice> = builtIn('discovery.k8s.io', 'EndpointSlice', 'endpointslices');

export type KubeEvent = WireObject<models.EventsV1Event>;
export const KubeEvent: Resource<KubeEvent> = builtIn('events.k8s.io', 'Event', 'events');

export type Ingress = WireObject<models.V1Ingress>;
export const Ingress: Resource<Ingress> = builtIn('networking.k8s.io', 'Ingress', 'ingresses');

export type NetworkPolicy = WireObject<models.V1NetworkPolicy>;
export const NetworkPolicy: Resource<NetworkPolicy> = builtIn('networking.k8s.io', 'NetworkPolicy', 'networkpolicies');

export type PodDisruptionBudget = WireObject<models.V1PodDisruptionBudget>;
export const PodDisruptionBudget: Resource<PodDisruptionBudget> = builtIn(
  'policy',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);

export type ClusterRole = WireObject<models.V1ClusterRole>;
export const ClusterRole: Resource<ClusterRole> = builtIn(
  'rbac.authorization.k8s.io',
  'ClusterRole',
  'clusterroles',
  'Cluster',
);

export type ClusterRoleBinding = WireObject<models.V1ClusterRoleBinding>;
export const ClusterRoleBinding: Resource<ClusterRoleBinding> = builtIn(
  'rbac.authorization.k8s.io',
  'ClusterRoleBinding',
  'clusterrolebindings',
  'Cluster',
);

export type Role = WireObject<models.V1Role>;
export const Role: Resource<Role> = builtIn('rbac.authorization.k8s.io', 'Role', 'roles');

export type RoleBinding = WireObject<models.V1RoleBinding>;
export const RoleBinding: Resource<RoleBinding> = builtIn('rbac.authorization.k8s.io', 'RoleBinding', 'rolebindings');
