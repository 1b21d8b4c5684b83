import { Installer, type Installation } from '@keelson/harness/internal';
import { findBinaries, freePort } from '@keelson/testing';
import { checkModuleExists } from '../load-module.js';
import { OperatorProcess } from './operator-process.js';
import { saves } from './saves.js';

export interface DevFlags {
  readonly operator: string;
  readonly crds?: string[];
}

const NO_COLLECTOR =
  'keelson: this control plane has no garbage collector, so children outlive their owners and a foreground deletion never ends. ' +
  'Put kube-controller-manager beside kube-apiserver: conda-forge has it, in kubernetes-server.';

const say = (text: string) => console.log(`keelson: ${text}`);
const quoted = (word: string) => (/^[-\w./:]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export async function dev({ operator: file, crds = [] }: DevFlags): Promise<void> {
  checkModuleExists(file);
  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopping.abort());
  const probesPort = await freePort();
  let installer: Installer | undefined;
  let running: OperatorProcess | undefined;
  let spare = new OperatorProcess();

  async function startControlPlane(installation: Installation): Promise<Installer> {
    say('starting a local control plane');
    const started = await Installer.start(installation, crds, stopping.signal);
    say(`to reach it, run this in another terminal:\n\n  export KUBECONFIG=${quoted(started.plane.kubeconfig)}`);
    console.log(`  alias kubectl=${quoted((await findBinaries()).kubectl)}   # if you have none\n`);
    say(`the operator's status is at http://127.0.0.1:${probesPort}/statusz`);
    if (!started.collectsGarbage) console.error(NO_COLLECTOR);
    return started;
  }

  /** The last operator runs on until the new one has loaded and its manifests are in. */
  async function replaceOperator(next: OperatorProcess, saved: AbortSignal): Promise<void> {
    const installation = (await next.ask({ load: file }, saved)).installation!;
    const isFirst = !installer;
    installer ??= await startControlPlane(installation);
    const changed = await installer.install(installation);
    if (!isFirst) for (const { kind, metadata } of changed) say(`applied ${kind} ${metadata.name}`);
    const { namespace, name: serviceAccount } = installation;
    const kubeconfig = await installer.plane.kubeconfigFor({ namespace, serviceAccount });
    await running?.stop();
    running = undefined;
    await installer.expireLease(installation);
    await next.ask({ start: { ...installer.webhooks, kubeconfig, probesPort } }, saved);
    running = next;
    next.onEnd((error) => say(`the operator has stopped${error ? `: ${error}` : ''}. Save to start it again`));
  }

  try {
    for await (const saved of saves(process.cwd(), stopping.signal)) {
      const [next, since] = [spare, performance.now()];
      try {
        await replaceOperator(next, saved);
        say(`the operator is running (${((performance.now() - since) / 1_000).toFixed(1)} s)`);
      } catch (error) {
        await next.stop();
        if (!saved.aborted) console.error(`error: ${(error as Error).message}`);
        if (!saved.aborted) say(`waiting for a save${running ? ', while the last operator runs on' : ''}`);
      }
      spare = new OperatorProcess();
    }
  } finally {
    await Promise.all([spare.stop(), running?.stop()]);
    await installer?.plane.stop();
  }
}
