import { it } from 'vitest';
import { spawnFixture } from './support/fixture-process.js';
import { probe } from './support/workbench.js';

it.concurrent('runs a plain Node service on lifecycle, hooks and status, from start to SIGINT', async (context) => {
  const { expect } = context;
  const { child, printed, exited, output } = spawnFixture(context, 'plain-service.mjs', 'with probes');
  const [, port] = await printed(/up on (\d+)/);
  expect(await (await fetch(`http://127.0.0.1:${port}/statusz`)).json()).toMatchObject({
    state: 'running',
    checkpoints: [{ name: 'warmUp' }],
    components: [
      { name: 'till', state: 'running' },
      { name: 'mailer', state: 'failed', message: 'no relay' },
    ],
  });
  expect([await probe(port, '/readyz'), await probe(port, '/readyz/mailer')]).toEqual([200, 500]);
  child.kill('SIGINT');
  expect(await exited).toBe(0);
  expect(output).toEqual({ stdout: `up on ${port}\ntea cost 3\nflushed\n`, stderr: '' });
});

it.concurrent('keeps the process alive until the stop, even with no socket or timer of its own', async (context) => {
  const { child, printed, exited, output } = spawnFixture(context, 'plain-service.mjs');
  await printed(/up on/);
  child.kill('SIGTERM');
  context.expect(await exited).toBe(0);
  context.expect(output.stdout).toContain('flushed');
});
