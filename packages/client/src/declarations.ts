import type { Namespaces } from './namespaces.js';
import type { Resource } from './resource.js';
import type { WebhookDeclaration } from './webhook-declaration.js';

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | (string & {});

/** A right that some part of an operator needs. */
export interface Access {
  readonly resource: Pick<Resource, 'group' | 'plural' | 'scope'>;
  readonly subresource?: string;
  readonly verbs: readonly Verb[];
  /** Only these objects. */
  readonly names?: readonly string[];
  /** Only there; `'own'` is the namespace that the operator runs in. @defaultValue everywhere */
  readonly namespaces?: readonly string[] | 'own';
  /** Only in the namespaces whose labels match. Whoever labels one also grants the right there. */
  readonly namespaceSelector?: string;
}

/** A finalizer that a controller puts on the objects of a kind. */
export interface FinalizerDeclaration {
  readonly name: string;
  readonly resource: Resource;
  /** @defaultValue all namespaces */
  readonly namespaces?: Namespaces;
}

/** What an operator asks of a cluster, as plain data. A manager lists it, and `@keelson/manifests` turns it into YAML. */
export interface Declarations {
  readonly name: string;
  readonly access: readonly Access[];
  /** The Lease. Without a namespace, it is in the operator's own. `fence` says whether to install the fence. */
  readonly leaderElection?: {
    readonly name: string;
    readonly namespace?: string;
    readonly fence: boolean;
    /** The author did not ask for the election, so the release that this one replaces may run without it. */
    readonly byDefault?: boolean;
    /** Whether the replicas share the work by shards. */
    readonly sharded?: boolean;
  };
  /** Whether anything runs on the leader alone. */
  readonly hasLeaderWork: boolean;
  readonly finalizers: readonly FinalizerDeclaration[];
  /** The kinds whose standard status a controller keeps. */
  readonly standardStatus?: readonly Resource[];
  readonly probesPort?: number;
  readonly metricsPort?: number;
  readonly webhooks?: {
    readonly port: number;
    readonly routes: readonly WebhookDeclaration[];
    /** Where `tls.crt` and `tls.key` are mounted. Without it, the operator manages its own certificates. */
    readonly certificateDirectory?: string;
  };
  readonly shutdownGraceMs: number;
}
