import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startControlPlane } from '@keelson/testing';
import { inject } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { root } from '../../../scripts/run.js';
import { createAuditLog } from './audit-log.js';
import { API } from './claims.js';
import { startReplica, type Replica } from './replica.js';

export const NAME = 'ipam-operator';
export const NAMESPACE = 'ipam-operator-system';
export const SECRET = `/api/v1/namespaces/${NAMESPACE}/secrets/${NAME}-webhook-certificates`;

export const pool = (name) => ({
  apiVersion: 'ipam.example.com/v1',
  kind: 'IPPool',
  metadata: { name },
  spec: { cidr: '10.1.0.0/16' },
});

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** An API server with the manifests that the release generated, the IPPool `main`, and no replica yet. */
export async function startCluster() {
  const operators = { released: inject('releasedOperator'), today: join(root, 'apps/reference-operator') };
  const config = join(operators.released, 'config');
  const [deployment] = parseAllDocuments(await readFile(join(config, 'deployment.yaml'), 'utf8'));
  const { args } = deployment.toJS().spec.template.spec.containers[0];

  const scratch = await mkdtemp(join(tmpdir(), 'keelson-upgrade-'));
  const audit = await createAuditLog(scratch);
  const plane = await startControlPlane({
    crds: [join(config, 'crd'), join(operators.released, 'test/dnsendpoints.yaml')],
    // The webhook's Service has no pods here. By default the server would dial its cluster IP, which is off this machine.
    apiServerFlags: [...audit.apiServerFlags, '--enable-aggregator-routing=true'],
  });
  // Before the webhook configuration, which would refuse it.
  await plane.request('POST', `${API}/ippools`, pool('main'));
  await plane.kubectl(['apply', '--kustomize', config]);
  const replicas: Replica[] = [];

  /** Resolves a kubeconfig whose writes the history shows under that name. */
  async function signIn(name, serviceAccount = NAME) {
    const kubeconfig = await plane.kubeconfigFor({ namespace: NAMESPACE, serviceAccount });
    audit.identify(name, parse(await readFile(kubeconfig, 'utf8')).users[0].user.token);
    return kubeconfig;
  }

  return {
    plane,
    signIn,
    writes: audit.writes,

    /** Starts a replica with the released Deployment's arguments, and resolves once it is ready. */
    async addReplica(version: keyof typeof operators, moreArgs: string[] = []) {
      const name = `${version}-${replicas.length + 1}`;
      const kubeconfig = await signIn(name);
      const replica = await startReplica({
        name,
        operator: operators[version],
        args: [...args, ...moreArgs],
        kubeconfig,
      });
      replicas.push(replica);
      await replica.whenReady();
      return replica;
    },

    printLogs: () => replicas.forEach(({ name, log }) => console.error(`--- ${name}\n${log().slice(-4_000)}`)),

    async stop() {
      await Promise.all(replicas.map((replica) => replica.stop('SIGKILL')));
      await plane.stop();
      await rm(scratch, { recursive: true });
    },
  };
}
