// promtool judges the generated rules on what a running operator exposes.
import { spawnSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ConfigMap, defineResource, Lease } from '@keelson/manager';
import { generateManifests } from '@keelson/manifests';
import { expect, it, vi } from 'vitest';
import { Shop, startTroubledOperator } from '../test/support/incidents.js';

const absent = (kind) =>
  defineResource({ group: 'absent.example.com', version: 'v1', kind, plural: `${kind.toLowerCase()}s` });

function declare(manager) {
  manager.webhooks.validate(Shop, () => {});
  manager.controller(ConfigMap, { owns: [{ resource: absent('Monitor'), optional: true }], reconcile() {} });
  manager.cache.informer(absent('Record'), { onFailure: 'retry' });
}

/** Expects that exactly these alerts fire, once the scrape has stayed as it is for twenty minutes from `now`. */
async function expectAlerts({ manager, plane }, scrape, alerts, now = Date.now()) {
  const declarations = { ...manager.declarations(), webhooks: { port: 9443, routes: [] } };
  const { objects } = generateManifests(declarations, { image: 'shops', alerts: true });
  const samples = [...scrape.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    series: `${name}{job="shops-system/shops",${labels}}`,
    // promtool's clock starts at 0.
    values: `${name.endsWith('timestamp_seconds') ? value - now / 1_000 : value}+0x20`,
  }));
  const exp_samples = alerts.map((alertname) => ({ labels: `{alertname="${alertname}"}`, value: 1 }));
  const promql_expr_test = [
    { expr: 'group by (alertname) (ALERTS{alertstate="firing"})', eval_time: '20m', exp_samples },
  ];
  const [rules, tests] = ['rules.json', 'tests.json'].map((name) => join(plane.directory, name));
  await writeFile(rules, JSON.stringify(objects.find(({ kind }) => kind === 'PrometheusRule').spec));
  await writeFile(
    tests,
    JSON.stringify({ rule_files: [rules], tests: [{ interval: '1m', input_series: samples, promql_expr_test }] }),
  );
  const { error, stdout, stderr } = spawnSync(process.env.PROMTOOL ?? 'promtool', ['test', 'rules', tests], {
    encoding: 'utf8',
  });
  expect(error ?? stdout + stderr).toContain('SUCCESS');
}

it('is silent on a healthy operator that lacks optional CRDs, and fires for each trouble', async () => {
  const { operator, scrape, create, story, key } = await startTroubledOperator({ declare });
  const scrapeAt = async (time) => {
    vi.useFakeTimers({ toFake: ['Date'], now: time });
    const rendering = operator.manager.metrics.render();
    return rendering.finally(() => vi.useRealTimers());
  };
  await create('fine').then(() => operator.settled());
  await expectAlerts(operator, await scrape(), []);

  const silence = await scrapeAt(Date.now() + 180_000);
  expect(silence).not.toMatch(/staleness_seconds\{informer="[^"]*absent[^"]*"\} [1-9]/);
  await expectAlerts(operator, silence, ['KeelsonStaleCache']);

  const { certificateExpiresAt } = operator.manager.status
    .snapshot()
    .components.find(({ name }) => name === 'webhooks').details;
  await expectAlerts(
    operator,
    await scrape(),
    ['KeelsonCertificateExpiring'],
    Date.parse(certificateExpiresAt) - 86_400_000,
  );

  await create('loop');
  await expect.poll(() => story('loop')).toHaveProperty('hotLoop');
  await expectAlerts(operator, await scrape(), ['KeelsonHotLoop']);
  await operator.client.delete(Shop, key('loop'));
  await expect.poll(() => story('loop')).toHaveProperty('attempts');
  await expectAlerts(operator, await scrape(), ['KeelsonFailingKeys']);

  await operator.client.patch(
    Lease,
    { namespace: 'shops-system', name: 'shops' },
    { spec: { holderIdentity: 'gone' } },
  );
  await expect.poll(() => story('fine')).toMatchObject({ state: 'standby' });
  await expectAlerts(operator, await scrape(), ['KeelsonNoLeader']);
}, 240_000);
