import type { KubeConfig } from '@kubernetes/client-node';
import type { Location } from './location.js';

/** Everything that one request needs in order to reach the server as the right user. */
export interface Credentials extends Location {
  /** May carry a path prefix, which every request keeps. */
  readonly server: URL;
  /** The same object for as long as its contents stay the same: a new one makes the client open new connections. */
  readonly tls: TlsSettings;
  /** From `proxy-url`, or from `HTTPS_PROXY` and `NO_PROXY`. */
  readonly proxy?: URL;
  /** False with the kubeconfig's `disable-compression`. */
  readonly compression: boolean;
  /** Authorization and impersonation, under lower-case names. */
  readonly headers: Readonly<Record<string, string | string[]>>;
}

export interface TlsSettings {
  readonly ca?: Buffer;
  readonly cert?: Buffer;
  readonly key?: Buffer;
  readonly servername?: string;
  readonly rejectUnauthorized: boolean;
}

export interface CredentialSource {
  /** The kubeconfig's, if one was given by its path. */
  readonly path?: string;
  /** What `current` would give, if that needs no load. It is called for every request. */
  fresh(): Credentials | undefined;
  /** Loads whatever is missing, has expired or was refused. */
  current(signal: AbortSignal): Promise<Credentials>;
  /** The server answered `used` with 401, or TLS failed: the next `current` reads files and runs plugins again. */
  invalidate(used: Credentials): void;
  /** The same server and identity, for client-node's exec, logs and port-forward. */
  kubeConfig(): Promise<KubeConfig>;
  /** Ends a running plugin. */
  close(): void;
}
