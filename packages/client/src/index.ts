export { createClient, type ClientOptions } from './create-client.js';
export type { Client, ClosableClient } from './client.js';
export type { Namespaces } from './namespaces.js';
export type { LabelSelector } from './selector.js';
export type { WatchEvent } from './collections.js';

export { ConfigError, CredentialsError } from './credentials/errors.js';
export {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ConnectionError,
  ExpiredError,
  ForbiddenError,
  InvalidReplyError,
  isOutage,
  NotFoundError,
  ResourceNotServedError,
  wasRefused,
} from './errors.js';

export { defineResource, type CustomObject, type ObjectOf, type Resource } from './resource.js';
export { SchemaError } from './schema-error.js';
export type {
  Condition,
  Draft,
  Frozen,
  KubeObject,
  ManagedFieldsEntry,
  MergePatch,
  ObjectKey,
  ObjectMeta,
  OwnerReference,
} from './object.js';
export type { WireObject } from './wire.js';
export type { Access, Declarations } from './declarations.js';
export {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  CronJob,
  CustomResourceDefinition,
  DaemonSet,
  Deployment,
  EndpointSlice,
  Ingress,
  Job,
  KubeEvent,
  Lease,
  MutatingWebhookConfiguration,
  Namespace,
  NetworkPolicy,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  ReplicaSet,
  Role,
  RoleBinding,
  Secret,
  SelfSubjectAccessReview,
  SelfSubjectReview,
  Service,
  ServiceAccount,
  StatefulSet,
  ValidatingWebhookConfiguration,
} from './built-in.js';
