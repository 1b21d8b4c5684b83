export const OPERATOR = 'ipam-operator';
export const OPERATOR_NAMESPACE = `${OPERATOR}-system`;
export const API_VERSION = 'ipam.example.com/v1';
export const NAMESPACE = 'chaos';
/** Marks a claim that may be deleted before it is served. Every other claim has to be served. */
export const IMPATIENT = 'chaos.example.com/impatient';

export const OPERATOR_FINALIZER = 'ipam.example.com/release-address';
/** Keeps a claim terminating until the workload lifts it. */
export const FOREIGN_FINALIZER = 'chaos.example.com/linger';
/** The annotation that the workload sets as it lifts its finalizer, so that nobody else can do so unnoticed. */
export const LET_GO = 'chaos.example.com/let-go';
/** The operator's schema refuses it, and the loosened CRD does not. */
export const INVALID_HOSTNAME = 'not a hostname';

export const PATHS = {
  pool: `/apis/${API_VERSION}/ippools`,
  claim: `/apis/${API_VERSION}/namespaces/${NAMESPACE}/ipclaims`,
  configMap: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
  lease: `/apis/coordination.k8s.io/v1/namespaces/${OPERATOR_NAMESPACE}/leases`,
} as const;

export type Kind = keyof typeof PATHS;

/** What the run reads of a pool, a claim, a ConfigMap or the Lease. It shares no code with the operator that it judges. */
export interface Stored {
  readonly metadata: {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly labels?: Readonly<Record<string, string>>;
    readonly finalizers?: readonly string[];
    readonly deletionTimestamp?: string;
    readonly ownerReferences?: readonly { readonly uid: string }[];
  };
  readonly spec?: {
    readonly pool?: string;
    readonly hostname?: string;
    readonly holderIdentity?: string;
    readonly leaseTransitions?: number;
    readonly leaseDurationSeconds?: number;
    readonly acquireTime?: string;
    readonly renewTime?: string;
  };
  readonly status?: {
    readonly address?: string;
    readonly allocated?: number;
    readonly conditions?: readonly Condition[];
  };
  readonly data?: { readonly address?: string };
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason: string;
  readonly observedGeneration?: number;
}

export interface List {
  readonly metadata: { readonly resourceVersion: string };
  readonly items: readonly Stored[];
}

/** One write. All kinds live in one etcd, so revisions order them together. */
export interface Change {
  readonly revision: number;
  readonly kind: Kind;
  readonly deleted: boolean;
  readonly object: Stored;
}

export const ownerOf = (configMap: Stored): string | undefined => configMap.metadata.ownerReferences?.[0]?.uid;
export const isImpatient = (claim: Stored): boolean => claim.metadata.labels?.[IMPATIENT] !== undefined;
export const isTerminating = (object: Stored): boolean => object.metadata.deletionTimestamp !== undefined;
export const isInvalid = ({ spec }: Stored): boolean => !spec?.pool || spec.hostname === INVALID_HOSTNAME;
export const hasFinalizer = (claim: Stored | undefined, name: string): boolean =>
  claim?.metadata.finalizers?.includes(name) ?? false;
export const readyOf = (object: Stored | undefined): Condition | undefined =>
  object?.status?.conditions?.find(({ type }) => type === 'Ready');
