import { once } from 'node:events';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findBinaries, startControlPlane } from '@keelson/testing';
import { runInterruptibly } from './interruptible.js';
import { DNS_CRD, OPERATOR_CRDS, startReplica } from './operator.js';

await runInterruptibly(async (signal) => {
  const { kubectl } = await findBinaries({ signal });
  await using plane = await startControlPlane({ crds: [OPERATOR_CRDS], signal });
  await using operator = await startReplica(plane.kubeconfig, ['--leader-elect'], 'show');
  console.log(`
A control plane and the reference operator are running. In another terminal:

  export KUBECONFIG=${quote(plane.kubeconfig)}
  export PATH=${quote(dirname(kubectl))}:"$PATH"
  kubectl apply -f ${quote(fileURLToPath(new URL('../sample.yaml', import.meta.url)))}
  kubectl get ippools,ipclaims,configmaps
  kubectl apply -f ${quote(DNS_CRD)}   # starts the dns controller

Its status is at ${operator.url}/statusz, and its metrics at /metrics. Ctrl-C stops and removes everything.
`);
  if (!signal.aborted) await Promise.race([once(signal, 'abort'), operator.exited]);
  // Ctrl-C reaches the operator too, and a second signal would cut its drain short.
  const code = await Promise.race([operator.exited, new Promise((resolve) => setTimeout(resolve, 1_000).unref())]);
  if (code && !signal.aborted) throw new Error(`the operator exited with ${code}`);
});

function quote(path: string): string {
  return /^[-\w./]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`;
}
