import { ConfigMap, Deployment, Service } from '@keelson/manager';
import { cpuMicros, peakBytes, tell } from '../protocol.js';
import type { Operator } from './operator.js';
import { defineSite } from './resources.js';

const QUIET_MS = 1_000;

/** An operator as most people write one. go/operate.go is the same in Go. */
export async function operate({ manager, scope, job }: Operator): Promise<void> {
  const passed = trackPasses(job.count);
  manager.controller(defineSite(), {
    ...scope,
    concurrency: job.concurrency,
    standardStatus: true,
    owns: [ConfigMap, Service, Deployment],
    async reconcile(site, { apply, status }) {
      const { image, replicas, port, settings } = site.spec;
      const labels = { app: site.metadata.name };
      const metadata = { labels };
      await apply(ConfigMap, { metadata, data: settings });
      const service = await apply(Service, { metadata, spec: { selector: labels, ports: [{ name: 'http', port }] } });
      const envFrom = [{ configMapRef: { name: site.metadata.name } }];
      const containers = [{ name: 'site', image, ports: [{ containerPort: port }], envFrom }];
      const template = { metadata, spec: { containers } };
      await apply(Deployment, { metadata, spec: { replicas, selector: { matchLabels: labels }, template } });
      status.set({ address: `${service.spec?.clusterIP}:${port}` });
      passed(site.metadata);
    },
  });
  await manager.start();
}

/** Reports once every owner has had a pass and the passes have stopped: `done` if all were past their first spec. */
function trackPasses(count: number): (owner: { name: string; generation?: number }) => void {
  const generations = new Map<string, number | undefined>();
  const timer = setTimeout(() => {
    if (generations.size < count) return;
    const stage = [...generations.values()].includes(1) ? 'ready' : 'done';
    tell(stage, { cpuMicros: cpuMicros(), peakBytes: peakBytes() });
  }, QUIET_MS);
  return ({ name, generation }) => {
    generations.set(name, generation);
    timer.refresh();
  };
}
