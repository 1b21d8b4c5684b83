import { setMaxListeners } from 'node:events';
import { tmpdir } from 'node:os';
import { findBinaries, requireBinary } from '../binaries/find.js';
import { writeKubeconfig } from '../kubeconfig.js';
import { runCommand } from '../run-command.js';
import { openSandbox } from '../sandbox.js';
import { flagName } from './api-server.js';
import { applyObjects } from './apply.js';
import type { ControlPlane, ControlPlaneOptions } from './control-plane.js';
import { loadCrds, removeCrd } from './crds.js';
import type { Host } from './daemon.js';
import { loadManifests } from './manifests.js';
import { startScheduler } from './scheduler.js';
import { startServers, type Servers } from './servers.js';
import { uniqueName } from './unique-name.js';
import { createUser, requestToken } from './users.js';

/**
 * Starts a real etcd and kube-apiserver on free loopback ports, installing them first if need be.
 * No process or file outlives this process, however it ends.
 */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { crds = [], controllerManager = false, apiServerFlags = [], signal, ...unknown } = options;
  const [unknownOption] = Object.keys(unknown);
  if (unknownOption) throw new Error(`startControlPlane has no option "${unknownOption}"`);
  if (apiServerFlags.map(flagName).includes('--secure-port')) {
    throw new Error('apiServerFlags cannot set --secure-port: the control plane picks a free port');
  }
  signal?.throwIfAborted();
  const crdObjects = await loadCrds(crds);
  const binaries = await findBinaries({ signal });
  if (controllerManager) requireBinary(binaries, 'kube-controller-manager');

  const sandbox = await openSandbox(tmpdir(), 'keelson');
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  const host = { sandbox, binaries, signal: stopped.signal };
  const abort = () => stopped.abort(signal?.reason);
  let servers: Servers | undefined;
  async function stop(): Promise<void> {
    stopped.abort(new Error('the control plane has been stopped'));
    await servers?.settled(); // A copy under way would make the folder again.
    await sandbox.close();
  }

  signal?.addEventListener('abort', abort);
  try {
    signal?.throwIfAborted();
    servers = await startServers(host, apiServerFlags);
    await applyObjects({ request: servers.request, signal: host.signal }, crdObjects);
    if (controllerManager) await servers.runControllerManager();
    signal?.throwIfAborted();
    return assemble(host, servers, stop);
  } catch (error) {
    await stop();
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

function assemble(
  host: Host,
  { url, request, kubeconfig, credentials, controls }: Servers,
  stop: () => Promise<void>,
): ControlPlane {
  const { directory } = host.sandbox;
  const { caFile, token } = credentials;
  const admin = { request, signal: host.signal };
  const kubeconfigWith = (token: string, namespace: string) =>
    writeKubeconfig(directory, { url, caFile, token, namespace });

  return {
    url,
    kubeconfig,
    caFile,
    token,
    directory,
    request,
    ...controls,
    apply: async (...manifests) => applyObjects(admin, await loadManifests(manifests)),
    installCrds: async (...manifests) => applyObjects(admin, await loadCrds(manifests)),
    removeCrd: (name) => removeCrd(admin, name),
    async createNamespace(prefix = 'test') {
      const name = uniqueName(prefix);
      await request('POST', '/api/v1/namespaces', { metadata: { name } });
      return name;
    },
    kubectl(args, options = {}) {
      // A home of its own keeps kubectl away from the user's kubeconfig, preferences and cache.
      const env = { PATH: process.env.PATH, HOME: directory, KUBECONFIG: options.kubeconfig ?? kubeconfig };
      return runCommand(host.sandbox, host.binaries.kubectl, args, { env, input: options.input });
    },
    createUser: (options = {}) => createUser(admin, options, kubeconfigWith),
    kubeconfigFor: async ({ namespace, serviceAccount }) =>
      kubeconfigWith(await requestToken(admin, namespace, serviceAccount), namespace),
    clientCertificate: ({ user, groups = [] }) => credentials.clientAuthority.issueForUser(user, groups),
    servingCertificate: () => credentials.serverAuthority.issueForLoopback(),
    startScheduler: (options) => startScheduler(host, kubeconfig, options),
    unref: () => host.sandbox.keepAlive(false),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
