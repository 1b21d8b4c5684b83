import { ConfigMap, createManager, defineResource, Deployment, requeueAfter } from '@keelson/manager';
import { generateManifests } from '@keelson/manifests';
import { z } from 'zod';

const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  plural: 'sites',
  spec: z.object({ host: z.string(), html: z.string(), replicas: z.int().min(0).default(1) }),
  status: z.object({ host: z.string().optional() }),
  validations: [{ path: 'spec.host', rule: 'self == oldSelf', message: 'the host cannot change' }],
});

const probes = { port: Number(process.env.PROBES_PORT ?? 8081) };
const manager = createManager({ name: 'sites', leaderElection: true, probes });
const sites = manager.cache.informer(Site);
const holders = manager.hooks.provide('afterCacheSync', 'hosts', () => sites.index('host', (s) => s.status?.host));

manager.controller(Site, {
  owns: [ConfigMap, Deployment],
  async reconcile({ metadata: { name, uid }, spec: { host, html, replicas } }, { apply, status }) {
    const [holder] = holders.get().get(host);
    if (holder && holder.metadata.uid !== uid) {
      status.condition('Ready', false, 'HostTaken', `another Site holds ${host}`);
      return requeueAfter(5_000);
    }
    status.set({ host });
    await status.flush(); // The claim is stored before anything serves the host.

    await apply(ConfigMap, { data: { 'index.html': html } });
    const labels = { 'example.com/site': uid };
    const nginx = { name: 'web', image: 'nginx', volumeMounts: [{ name: 'html', mountPath: '/usr/share/nginx/html' }] };
    const pod = { containers: [nginx], volumes: [{ name: 'html', configMap: { name } }] };
    const template = { metadata: { labels }, spec: pod };
    const web = await apply(Deployment, { spec: { replicas, selector: { matchLabels: labels }, template } });
    const ready = (web.status?.availableReplicas ?? 0) >= replicas;
    status.condition('Ready', ready, ready ? 'Serving' : 'Starting');
  },
  finalizer: {
    name: 'example.com/release-host',
    // The Site, and with it the claim, stays until its pods are gone.
    async cleanup({ metadata }, { client }) {
      const web = manager.cache.informer(Deployment).get(metadata);
      if (!web?.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid)) return;
      await client.delete(Deployment, web.metadata, { propagationPolicy: 'Foreground' });
      return requeueAfter(10_000);
    },
  },
});

if (process.argv[2] === 'manifests') {
  console.log(generateManifests(manager.declarations(), { image: 'example.com/sites:1.0.0', crds: [Site] }).toYaml());
} else {
  await manager.run();
}
