import type { KeyPair } from './certificates.js';
import type { EtcdSnapshot } from './etcd.js';
import type { ManifestSource } from './manifests.js';
import type { Scheduler, SchedulerOptions } from './scheduler.js';
import type { User, UserOptions } from './users.js';

export interface ControlPlaneOptions {
  /** Installed before the controller manager starts, which is slow to notice later ones. */
  crds?: ManifestSource[];
  /** Runs kube-controller-manager, for garbage collection and namespace deletion. @defaultValue false */
  controllerManager?: boolean;
  /** Each replaces the default flag of the same name. */
  apiServerFlags?: string[];
  /** Aborts the start, leaving nothing behind. It has no effect afterwards. */
  signal?: AbortSignal;
}

/** A real etcd and kube-apiserver on loopback. `stop()` ends every wait in progress. */
export interface ControlPlane extends AsyncDisposable {
  readonly url: string;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly caFile: string;
  /** The administrator's bearer token. */
  readonly token: string;
  /** A scratch folder, which also holds the servers' logs. It is removed on stop. */
  readonly directory: string;

  /**
   * Sends JSON as the administrator and resolves the parsed reply. PATCH defaults to a merge patch.
   * A refusal throws an error with the server's message, and the HTTP status as `code`.
   */
  request<T = unknown>(method: string, path: string, body?: unknown, options?: { contentType?: string }): Promise<T>;
  /** Applies objects of any kind on the server side, in order, and waits until each CRD among them is served. */
  apply(...manifests: ManifestSource[]): Promise<void>;
  /** As `apply`, but refuses anything that is not a CRD. */
  installCrds(...manifests: ManifestSource[]): Promise<void>;
  /** Resolves once the CRD is gone, from discovery too. */
  removeCrd(name: string): Promise<void>;
  /** Resolves the new namespace's unique name. */
  createNamespace(prefix?: string): Promise<string>;
  /** Resolves stdout. It runs as the administrator unless given another kubeconfig. */
  kubectl(args: string[], options?: { kubeconfig?: string; input?: string }): Promise<string>;

  createUser(options?: UserOptions): Promise<User>;
  /** Resolves the path of a kubeconfig for an existing service account. */
  kubeconfigFor(account: { namespace: string; serviceAccount: string }): Promise<string>;
  /** A client certificate that the API server trusts, also after `rotateCa`. */
  clientCertificate(subject: { user: string; groups?: string[] }): Promise<KeyPair>;
  /** A certificate for a server of your own on `127.0.0.1` or `localhost`, signed by the CA now in `caFile`. */
  servingCertificate(): Promise<KeyPair>;

  /** Resolves once the process is gone. etcd keeps running. */
  stopApiServer(): Promise<void>;
  /** Resolves once it is ready, on the same port. */
  startApiServer(): Promise<void>;
  /** With `rotateCa` it comes back with a certificate from a new CA, which replaces the one in `caFile`. */
  restartApiServer(options?: { rotateCa?: boolean }): Promise<void>;
  snapshotEtcd(): Promise<EtcdSnapshot>;
  /** Turns objects and resource versions back. A running API server is restarted. */
  restoreEtcd(snapshot: EtcdSnapshot): Promise<void>;
  /**
   * Resolves with a function that puts every object back as it is now, in milliseconds and past any finalizer or webhook.
   * Watches see ordinary changes. Leases are left alone.
   */
  saveObjects(): Promise<() => Promise<void>>;
  /** Expires every resource version so far in etcd. The watch cache goes on serving those that it holds. */
  compactEtcd(): Promise<void>;
  /** Resolves once the scheduler has begun to campaign for the Lease. */
  startScheduler(options: SchedulerOptions): Promise<Scheduler>;

  /** Lets this process exit while the servers run, which then ends them. */
  unref(): void;
  /** Ends every process and removes `directory`. Safe to call twice. */
  stop(): Promise<void>;
}
