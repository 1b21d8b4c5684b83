import { Counter, Histogram, Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { declare, spyLog } from '../test/reports.js';
import { createMetrics, createStatus } from './index.js';

const lines = async (metrics, prefix) => (await metrics.render()).split('\n').filter((line) => line.startsWith(prefix));
const jobs = (labels) => ({ name: 'jobs_total', help: 'Jobs.', labels });

it('shows a series at 0, and shares it among those who ask for it', async () => {
  const metrics = createMetrics();
  const counter = metrics.counter(jobs({ a: '1', b: '2' }));
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total{a="1",b="2"} 0']);
  metrics.counter(jobs({ b: '2', a: '1' })).inc();
  counter.inc(2);
  metrics.counter(jobs({ a: 'x"\n\\', b: '' }));
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total{a="1",b="2"} 3', 'jobs_total{a="x\\"\\n\\\\",b=""} 0']);
  expect(await lines(createMetrics(), 'jobs')).toEqual([]);
});

it("writes a histogram as prom-client's own does", async () => {
  const series = { name: 'wait_seconds', help: 'Waits.', buckets: [0.005, 1, 60] };
  const [metrics, registry] = [createMetrics(), new Registry()];
  const histograms = [metrics.histogram(series), new Histogram({ ...series, registers: [registry] })];
  for (const value of [-1, 0, 0.005, 0.0051, 1, 60, 61]) histograms.forEach((histogram) => histogram.observe(value));
  expect(await metrics.render()).toContain(await registry.metrics());
});

it('reads a gauge at each scrape, and adds up the readings of its owners', async () => {
  const metrics = createMetrics();
  const series = { name: 'depth', help: 'Depth.' };
  let depth = 2;
  const first = metrics.gauge(series, () => 1);
  const second = metrics.gauge(series, () => depth++);
  expect(await lines(metrics, 'depth')).toEqual(['depth 3']);
  depth = 7;
  first();
  expect(await lines(metrics, 'depth')).toEqual(['depth 7']);
  second();
  expect(await metrics.render()).not.toContain('depth');
  metrics.gauge(series, () => 9);
  second();
  expect(await lines(metrics, 'depth')).toEqual(['depth 9']);
});

it('takes the highest reading of a gauge that cannot be added up', async () => {
  const metrics = createMetrics();
  for (const age of [2, 5, 3]) metrics.gauge({ name: 'age', help: 'Age.', combine: 'max' }, () => age);
  expect(await lines(metrics, 'age')).toEqual(['age 5']);
});

it('removes a series with its last owner, whatever is counted afterwards', async () => {
  const metrics = createMetrics();
  const wait = (queue) => metrics.histogram({ name: 'wait', help: 'Waits.', labels: { queue }, buckets: [1] });
  const [first, second, other] = ['1', '1', '2'].map((a) => metrics.counter(jobs({ a })));
  const [removed, kept] = [wait('removed'), wait('kept')];
  first.inc();
  first.remove();
  first.remove();
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total{a="1"} 1', 'jobs_total{a="2"} 0']);
  for (const series of [second, removed]) series.remove();
  second.inc();
  removed.observe(1);
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total{a="2"} 0']);
  expect(await lines(metrics, 'wait_count')).toEqual(['wait_count{queue="kept"} 0']);
  for (const series of [other, kept]) series.remove();
  expect(await metrics.render()).not.toMatch(/jobs|wait/);
});

it('leaves out a broken gauge, and logs it once', async () => {
  const log = spyLog();
  const metrics = createMetrics({ telemetry: { log } });
  metrics.gauge({ name: 'depth', help: 'Depth.', labels: { queue: 'bad' } }, () => undefined);
  metrics.gauge({ name: 'depth', help: 'Depth.', labels: { queue: 'good' } }, () => 1);
  await metrics.render();
  expect(await lines(metrics, 'depth')).toEqual(['depth{queue="good"} 1']);
  expect(log.error).toHaveBeenCalledExactlyOnceWith(expect.anything(), 'cannot read the metric depth');
});

it('shows component states and the latest duration of each checkpoint', async () => {
  const status = createStatus({ name: 'app' });
  const metrics = createMetrics({ status });
  const component = declare(status, 'dns', 'retrying');
  for (const durationMs of [9, 250]) status.reporter.checkpoint({ name: 'warm', startedAt: '', durationMs, hooks: [] });
  const states = await lines(metrics, 'keelson_component_state');
  expect(states).toHaveLength(9);
  expect(states.filter((line) => !line.endsWith(' 0'))).toEqual([
    'keelson_component_state{component="dns",kind="runnable",state="retrying"} 1',
  ]);
  component.remove();
  expect(await lines(metrics, 'keelson_c')).toEqual(['keelson_checkpoint_duration_seconds{checkpoint="warm"} 0.25']);
});

it('includes a prom-client registry, whose process series win and whose other clashes are named', async () => {
  const [metrics, registry] = [createMetrics(), new Registry()];
  new Counter({ name: 'jobs_total', help: 'Jobs.', registers: [registry] }).inc(5);
  new Counter({ name: 'process_cpu_seconds_total', help: 'CPU.', registers: [registry] }).inc(7);
  const undo = metrics.include(registry);
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total 5']);
  expect(await lines(metrics, 'process_cpu')).toEqual(['process_cpu_seconds_total 7']);
  metrics.counter(jobs());
  await expect(metrics.render()).rejects.toThrow('jobs_total');
  undo();
  expect(await lines(metrics, 'jobs')).toEqual(['jobs_total 0']);
});

it('refuses what would spoil a scrape', () => {
  const metrics = createMetrics();
  const wait = { name: 'wait', help: 'Waits.', buckets: [1] };
  const counter = metrics.counter(jobs({ a: '1' }));
  expect(() => metrics.counter(jobs({ b: '1' }))).toThrow('"jobs_total" is already a counter with labels {a}');
  expect(() => metrics.gauge(jobs({ a: '1' }), () => 1)).toThrow('cannot be a gauge');
  expect(() => metrics.counter({ name: 'process_cpu_seconds_total', help: 'CPU.' })).toThrow('already built in');
  expect(() => metrics.counter({ name: 'a-b', help: 'Dashed.' })).toThrow("got 'a-b'");
  expect(() => metrics.counter(jobs({ 'a b': '1' }))).toThrow('label "a b"');
  expect(() => metrics.histogram({ ...wait, labels: { le: '1' } })).toThrow('label "le"');
  expect(() => metrics.histogram({ ...wait, buckets: [2, 1] })).toThrow('rising order');
  expect(() => metrics.histogram(wait).observe(NaN)).toThrow('not a valid number');
  expect(() => counter.inc(-1)).toThrow('not possible to decrease a counter');
});
