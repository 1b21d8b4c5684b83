export { createManager } from './create-manager.js';
export type { Cluster, Manager } from './manager.js';
export type { ManagerOptions } from './options.js';
export type { Checkpoints } from './checkpoints.js';

export { CacheBehindError, InvalidObjectError, type Index, type Informer, type InformerEvent } from '@keelson/cache';
export {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ConnectionError,
  defineResource,
  ForbiddenError,
  isOutage,
  NotFoundError,
  ResourceNotServedError,
  wasRefused,
  type Access,
  type Client,
  type Condition,
  type Draft,
  type Frozen,
  type KubeObject,
  type Namespaces,
  type ObjectKey,
  type ObjectOf,
  type Resource,
} from '@keelson/client';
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
} from '@keelson/client';
export {
  generationChanged,
  NotOwnedError,
  readinessOf,
  requeueAfter,
  RetryAfterError,
  TerminalError,
  watching,
  type Reason,
  type ReconcileContext,
} from '@keelson/controller';
export type { ControllerHandle } from '@keelson/controller/internal';
export type { Provided } from '@keelson/hooks';
export { TermEndedError, type ShardTerm, type Term } from '@keelson/leader-election';
export {
  ComponentError,
  StartError,
  StopError,
  type FailurePolicy,
  type Interceptor,
  type Logger,
  type Operation,
  type Runnable,
  type RunnableHandle,
} from '@keelson/lifecycle';
export { createLogger, type StatusSnapshot } from '@keelson/status';
export { deny } from '@keelson/webhook';
