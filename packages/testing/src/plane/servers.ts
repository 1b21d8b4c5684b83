import { writeKubeconfig } from '../kubeconfig.js';
import { startApiServer } from './api-server.js';
import { startControllerManager } from './controller-manager.js';
import { createCredentials } from './credentials.js';
import type { Daemon, Host } from './daemon.js';
import { startEtcd, type EtcdSnapshot } from './etcd.js';

export type Servers = Awaited<ReturnType<typeof startServers>>;

/** Starts etcd and the API server, and owns whatever stops or restarts a server. */
export async function startServers(host: Host, apiServerFlags: string[]) {
  const { directory } = host.sandbox;
  const [etcd, credentials] = await Promise.all([startEtcd(host), createCredentials(directory)]);
  const apiServer = await startApiServer(host, etcd.url, credentials, apiServerFlags);
  const { token, caFile } = credentials;
  const kubeconfig = await writeKubeconfig(directory, { url: apiServer.url, caFile, token });

  let controllerManager: Daemon | undefined;
  let controllerManagerIsStale = false;
  let lastChange: Promise<unknown> = Promise.resolve();

  /** Changes take turns, so that two callers cannot start two servers on one port. */
  function inTurn<T>(change: () => Promise<T>): Promise<T> {
    const result = lastChange.then(() => {
      host.signal.throwIfAborted();
      return change();
    });
    lastChange = result.catch(() => {});
    return result;
  }

  async function runControllerManager(): Promise<void> {
    controllerManager = await startControllerManager(host, kubeconfig);
    controllerManagerIsStale = false;
  }

  /** It would neither trust a new CA nor notice that resource versions went back. */
  async function retireControllerManager(): Promise<void> {
    controllerManagerIsStale = controllerManager !== undefined;
    await controllerManager?.kill('SIGKILL');
  }

  async function resume(): Promise<void> {
    await apiServer.start();
    if (controllerManagerIsStale) await runControllerManager();
  }

  return {
    url: apiServer.url,
    request: apiServer.request,
    kubeconfig,
    credentials,
    runControllerManager,
    /** Resolves once no change is under way. */
    settled: () => lastChange,
    controls: {
      stopApiServer: () => inTurn(apiServer.stop),
      startApiServer: () => inTurn(resume),
      restartApiServer: ({ rotateCa = false } = {}) =>
        inTurn(async () => {
          if (rotateCa) await retireControllerManager();
          await apiServer.stop();
          if (rotateCa) await credentials.rotateServerAuthority();
          await resume();
        }),
      snapshotEtcd: () => inTurn(etcd.snapshot),
      restoreEtcd: (snapshot: EtcdSnapshot) =>
        inTurn(async () => {
          if (!snapshot?.directory?.startsWith(directory)) {
            throw new Error('restoreEtcd needs a snapshot that this control plane took');
          }
          const wasRunning = apiServer.running;
          await retireControllerManager();
          await apiServer.stop();
          await etcd.restore(snapshot);
          if (wasRunning) await resume();
        }),
      saveObjects: () => inTurn(etcd.saveObjects),
      compactEtcd: () => inTurn(etcd.compact),
    },
  };
}
