import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { it } from 'vitest';

const built = (name) => fileURLToPath(new URL(`../dist/${name}.js`, import.meta.url));
// Were either to look at the user's own cluster, it would fail here.
const env = { ...process.env, KUBECONFIG: '/no/such/kubeconfig' };

it.concurrent('tells the whole story and exits by itself', async ({ expect }) => {
  const { stdout } = await promisify(execFile)(process.execPath, [built('tour')], { env });
  const story = [
    ...[1, 2, 3, 4].map((number) => `replica a +checkpoint ${number} .* ms`),
    'web gets 10.0.0.0',
    'dns is retrying',
    'dns has started',
    'replica b +checkpoint 4',
    'replica b +has taken over',
    'queue gets 10.0.0.4',
    '5 claims hold 5 different addresses',
  ];
  expect(stdout).toMatch(new RegExp(story.join('[^]*')));
});

it.concurrent(
  'keeps running for kubectl, with commands that work, until it is told to stop',
  async ({ expect, onTestFinished }) => {
    const dev = spawn(process.execPath, [built('dev')], { env, stdio: ['ignore', 'pipe', 'ignore'] });
    onTestFinished(() => void dev.kill());
    let output = '';
    dev.stdout.on('data', (chunk) => (output += chunk));
    await expect.poll(() => output, { timeout: 60_000 }).toContain('Ctrl-C');
    const commands = output
      .match(/^ {2}\S.*/gm)
      .slice(0, 4)
      .join('\n');
    const shell = async () => (await promisify(execFile)('sh', ['-ec', commands])).stdout;
    await expect.poll(shell, { interval: 500 }).toMatch(/web +office +10\.0\.0\.\d+ +True/);

    dev.kill('SIGTERM');
    expect(await once(dev, 'exit')).toEqual([0, null]);
    expect(existsSync(/KUBECONFIG=(\S+)/.exec(output)[1])).toBe(false);
  },
);
