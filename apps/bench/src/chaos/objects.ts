export const OPERATOR = 'ipam-operator';
export const OPERATOR_NAMESPACE = `${OPERATOR}-system`;
export const API_VERSION = 'ipam.example.com/v1';
export const NAMESPACE = 'chaos';
/** Marks a claim that may be deleted before it is served. Every other claim has to be served. */
export const IMPATIENT = 'chaos.example.com/impatient';

export const PATHS = {
  claim: `/apis/${API_VERSION}/namespaces/${NAMESPACE}/ipclaims`,
  configMap: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
  lease: `/apis/coordination.k8s.io/v1/namespaces/${OPERATOR_NAMESPACE}/leases`,
} as const;

export type Kind = keyof typeof PATHS;

/** What the run reads of a claim, a ConfigMap or the Lease. It shares no code with the operator that it judges. */
export interface Stored {
  readonly metadata: {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly finalizers?: readonly string[];
    readonly deletionTimestamp?: string;
    readonly ownerReferences?: readonly { readonly uid: string }[];
  };
  readonly spec?: { readonly pool?: string; readonly holderIdentity?: string; readonly leaseTransitions?: number };
  readonly status?: { readonly address?: string };
  readonly data?: { readonly address?: string };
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
