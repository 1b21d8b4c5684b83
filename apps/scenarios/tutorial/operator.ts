import { ConfigMap, createManager, defineResource, Deployment } from '@keelson/manager';
import { requeueAfter, type ManagerOptions } from '@keelson/manager';
import { z } from 'zod';

export const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  plural: 'sites',
  spec: z.object({ host: z.string(), html: z.string(), replicas: z.int().min(0).default(1) }),
  status: z.object({ host: z.string() }),
  validations: [{ path: 'spec.host', rule: 'self == oldSelf', message: 'the host cannot change' }],
});
export const crds = [Site];
export const deployment = { settings: { leaderElection: true, probes: { port: 8081 } } };

export function createOperator(settings: Omit<ManagerOptions, 'name'>) {
  const manager = createManager({ name: 'sites', ...settings });
  const holders = manager.cache.informer(Site).index('host', (site) => site.status?.host);
  manager.controller(Site, {
    standardStatus: true,
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata: { name, uid }, spec: { host, html, replicas } }, { apply, requireReady, status }) {
      if (holders.get(host).some((holder) => holder.metadata.uid !== uid)) {
        status.condition('Ready', false, 'HostTaken', `another Site holds ${host}`);
        return requeueAfter(5_000);
      }
      status.set({ host });
      await status.flush(); // The claim is stored before anything serves the host.

      await apply(ConfigMap, { data: { 'index.html': html } });
      const labels = { 'example.com/site': uid };
      const web = { name: 'web', image: 'nginx', volumeMounts: [{ name: 'html', mountPath: '/usr/share/nginx/html' }] };
      const pod = { containers: [web], volumes: [{ name: 'html', configMap: { name } }] };
      const template = { metadata: { labels }, spec: pod };
      requireReady(await apply(Deployment, { spec: { replicas, selector: { matchLabels: labels }, template } }));
    },
    finalizer: {
      name: 'example.com/release-host',
      // The Site, and with it the claim, stays until its pods are gone.
      async cleanup(_, { children, client }) {
        const web = children(Deployment)[0]?.metadata;
        if (!web) return;
        if (!web.deletionTimestamp) await client.delete(Deployment, web, { propagationPolicy: 'Foreground' });
        return requeueAfter(10_000);
      },
    },
  });
  return manager;
}
