import { createAdminClient, type Request } from './admin-client.js';
import type { Credentials } from './credentials.js';
import { onFreePorts, startDaemon, type Daemon, type Host } from './daemon.js';

const SHUTDOWN_LIMIT_MS = 2_000;

export interface ApiServer {
  readonly url: string;
  readonly running: boolean;
  readonly request: Request;
  /** Does nothing if it is running. */
  start(): Promise<void>;
  /** Does nothing if it is stopped. */
  stop(): Promise<void>;
}

export async function startApiServer(
  host: Host,
  etcdUrl: string,
  credentials: Credentials,
  extraFlags: string[],
): Promise<ApiServer> {
  let port = 0;
  let daemon: Daemon | undefined;
  let client: ReturnType<typeof createAdminClient> | undefined;
  const url = () => `https://127.0.0.1:${port}`;

  function flags(): string[] {
    const defaults = [
      ...credentials.flags,
      `--etcd-servers=${etcdUrl}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.0.0.0/20',
      '--disable-admission-plugins=ServiceAccount',
      '--shutdown-watch-termination-grace-period=1s',
    ];
    // Go appends when a list flag is repeated, so a default has to go for the caller's value to win.
    const overridden = new Set(extraFlags.map(flagName));
    return [...defaults.filter((flag) => !overridden.has(flagName(flag))), ...extraFlags];
  }

  async function start(): Promise<void> {
    if (daemon) return;
    const started = startDaemon(host, 'kube-apiserver', flags());
    client?.close();
    client = createAdminClient(url(), credentials.serverAuthority.cert, credentials.token, host.signal);
    const { request } = client;
    const answers = (path: string) => request('GET', path).then(Boolean, () => false);
    // No probe before it has the port: whoever else holds it might never answer.
    await started.waitUntil('is listening', () => started.hasLogged('Serving securely on'));
    await started.waitUntil('is ready', () => answers('/readyz'));
    await started.waitUntil('has made the default namespace', () => answers('/api/v1/namespaces/default'));
    daemon = started;
    void started.exited.then(() => (daemon = undefined));
  }

  async function stop(): Promise<void> {
    const stopping = daemon;
    if (!stopping) return;
    const limit = setTimeout(() => void stopping.kill('SIGKILL'), SHUTDOWN_LIMIT_MS);
    await stopping.kill('SIGTERM');
    clearTimeout(limit);
    client?.close();
  }

  host.signal.addEventListener('abort', () => client?.close(), { once: true });
  await onFreePorts(host, (freePort) => {
    port = freePort;
    return start();
  });

  return {
    url: url(),
    get running() {
      return daemon !== undefined;
    },
    request: (...args) => client!.request(...args),
    start,
    stop,
  };
}

export function flagName(flag: string): string {
  return flag.split('=', 1)[0]!;
}
