import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { createMetrics } from '../src/index.js';
import { playOperator } from '../test/operator.js';
import { declare } from '../test/reports.js';
import { serve } from '../test/serve.js';
import { findProgram } from './program.js';

const promtool = findProgram('promtool');

async function check(metrics) {
  const { body } = await (await serve({ metrics })).get('/metrics');
  const { status, stdout, stderr } = spawnSync(promtool, ['check', 'metrics'], {
    input: body,
    encoding: 'utf8',
    timeout: 60_000,
  });
  return { body, status, output: stdout + stderr };
}

it('passes promtool with every type of series and awkward label values', async () => {
  const status = playOperator('broken');
  declare(status, 'odd "name"\\\n{é}', 'running');
  const metrics = createMetrics({ status });
  const labels = { queue: 'a"\\\nb' };
  metrics.counter({ name: 'jobs_total', help: 'Two\nlines \\.', labels }).inc();
  metrics.gauge({ name: 'jobs_waiting', help: 'Waiting.', labels }, () => Infinity);
  metrics.histogram({ name: 'job_seconds', help: 'Time.', labels, buckets: [1e-8, 0.005, 60] }).observe(0.3);
  const { body, ...result } = await check(metrics);
  expect(body.match(/^# TYPE/gm)).toHaveLength(10);
  expect(result).toEqual({ status: 0, output: '' });
});

it('would hear of a badly named series', async () => {
  const metrics = createMetrics();
  metrics.counter({ name: 'jobs', help: 'Jobs.' });
  expect((await check(metrics)).output).toContain('should have "_total" suffix');
});
