import type { Resource } from './resource.js';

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
}

export type WebhookDeclaration =
  | {
      readonly type: 'validating' | 'mutating';
      /** The webhook's name in its configuration, which is a DNS name. */
      readonly name: string;
      readonly path: string;
      readonly resource: Resource;
      readonly operations: readonly ('CREATE' | 'UPDATE' | 'DELETE')[];
      readonly failurePolicy: 'Fail' | 'Ignore';
      readonly sideEffects: 'None' | 'NoneOnDryRun';
      readonly timeoutSeconds: number;
    }
  | { readonly type: 'conversion'; readonly path: string; readonly versions: readonly Resource[] };

/** What an operator asks of a cluster, as plain data. A manager lists it, and `@keelson/manifests` turns it into YAML. */
export interface Declarations {
  readonly name: string;
  readonly access: readonly Access[];
  /** The Lease is called `name`. Without a namespace, it is in the operator's own. */
  readonly leaderElection?: { readonly namespace?: string; readonly fence: boolean };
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
