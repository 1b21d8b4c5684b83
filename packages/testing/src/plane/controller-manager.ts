import { startDaemon, type Daemon, type Host } from './daemon.js';

/** Resolves once the garbage collector has read the cluster, and so knows the CRDs installed until now. */
export async function startControllerManager(host: Host, kubeconfig: string): Promise<Daemon> {
  const daemon = startDaemon(host, 'kube-controller-manager', [
    `--kubeconfig=${kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    '--controllers=garbagecollector,namespace',
    // The default limit of 20 requests a second would slow its start and every collection.
    '--kube-api-qps=1000',
    '--kube-api-burst=1000',
  ]);
  await daemon.waitUntil('collects garbage', () => daemon.hasLogged('Proceeding to collect garbage'));
  return daemon;
}
