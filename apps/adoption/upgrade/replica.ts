import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { freePort } from '@keelson/testing';
import { expect } from 'vitest';

export type Replica = Awaited<ReturnType<typeof startReplica>>;

/** Runs the files of an operator's image as its pod would, but on loopback ports of its own. */
export async function startReplica({ name, operator, args, kubeconfig }) {
  const [probes, webhooks] = [await freePort(), await freePort()];
  const here = [
    `--kubeconfig=${kubeconfig}`,
    `--health-probe-bind-address=127.0.0.1:${probes}`,
    `--webhook-bind-address=127.0.0.1:${webhooks}`,
    '--metrics-bind-address=0',
  ];
  const child = spawn(process.execPath, [join(operator, 'image/main.mjs'), ...args, ...here], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (chunk) => (log += chunk));
  const closed = once(child, 'close');
  const probe = (path) => fetch(`http://127.0.0.1:${probes}${path}`);

  return {
    name,
    log: () => log,
    status: async () => (await probe('/statusz')).json(),

    async whenReady() {
      const exited = closed.then(([code]) => expect.fail(`${name} exited with ${code} before it was ready`));
      await Promise.race([
        exited,
        expect.poll(async () => (await probe('/readyz')).status, { message: name }).toBe(200),
      ]);
    },

    /** Asks its webhook as the API server would: trusting only the configuration's CA, and for the Service's name. */
    async admit({ caBundle, service }, admissionRequest) {
      const call = request(`https://127.0.0.1:${webhooks}${service.path}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        ca: Buffer.from(caBundle, 'base64'),
        servername: `${service.name}.${service.namespace}.svc`,
        agent: false,
      });
      call.end(
        JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: admissionRequest }),
      );
      const [response] = await once(call, 'response');
      return (await json(response)).response;
    },

    /** Resolves the exit code. */
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}
