import type { RequestOptions } from 'node:https';
import { ConfigError } from './errors.js';

/** The server and the user that a pod, a kubeconfig or a `KubeConfig` names. It says where credentials come from. */
export interface Profile {
  /** Opens every error message, as in `kubeconfig "/etc/admin.conf", user "admin"`. */
  readonly origin: string;
  /** Only if a context names one. */
  readonly namespace?: string;
  readonly cluster: ClusterProfile;
  readonly user: UserProfile;
}

export interface ClusterProfile {
  readonly server: URL;
  readonly ca?: Pem;
  readonly servername?: string;
  readonly insecure: boolean;
  readonly proxyUrl?: string;
  readonly disableCompression?: boolean;
  /** What the kubeconfig passes on to exec plugins about this cluster. */
  readonly execConfig?: unknown;
}

export interface UserProfile {
  readonly certificate?: { readonly cert: Pem; readonly key: Pem };
  readonly login?: Login;
  readonly impersonate?: Impersonation;
}

export type Pem = { readonly file: string } | { readonly data: Buffer };

export type Login =
  | { readonly kind: 'token'; readonly token: string }
  | { readonly kind: 'basic'; readonly username: string; readonly password: string }
  | { readonly kind: 'tokenFile'; readonly file: string }
  | { readonly kind: 'exec'; readonly plugin: ExecPlugin }
  | { readonly kind: 'provider'; readonly name?: string; apply(options: RequestOptions): Promise<void> };

export interface ExecPlugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly provideClusterInfo: boolean;
  readonly installHint?: string;
}

export interface Impersonation {
  readonly user: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** The text is never quoted, since a URL can hold a password. */
export function parseServer(text: string | undefined, origin: string): URL {
  if (!text) throw new ConfigError(`${origin}: "server" is missing`);
  if (!/^\s*https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new ConfigError(`${origin}: "server" must be a URL that starts with https:// or http://`);
  }
  const server = new URL(text);
  if (server.username || server.password) {
    throw new ConfigError(`${origin}: "server" holds a user name or password: put credentials under "users"`);
  }
  server.search = '';
  server.hash = '';
  return server;
}
