import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findBinaries } from '@keelson/testing';
import { it } from 'vitest';
import { scratch } from './command.js';

const run = promisify(execFile);

/** The ids of a process's descendants. */
async function descendantsOf(pid) {
  const table = (await run('ps', ['-A', '-o', 'pid=,ppid='])).stdout
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/ +/).map(Number));
  const below = (parent) => table.filter(([, ppid]) => ppid === parent).flatMap(([id]) => [id, ...below(id)]);
  return below(pid);
}
const isAlive = (pid) =>
  run('ps', ['-o', 'stat=', '-p', String(pid)]).then(
    ({ stdout }) => !stdout.startsWith('Z'),
    () => false,
  );

it('restarts on a save, applies new fields and rights, waits out a mistake, and leaves nothing behind', async (context) => {
  const { expect } = context;
  const { launch, init, edit, directory } = await scratch(context);
  await init();
  const { child, output, ended } = launch(['dev'], { env: { KUBECONFIG: join(directory, 'must-not-be-read') } });
  const lives = () => output.stdout.match(/the operator is running/g)?.length;
  await expect.poll(lives, { timeout: 120_000 }).toBe(1);
  const [[, kubeconfig], [, binary]] = [/KUBECONFIG=(\S+)/, /kubectl=(\S+)/].map((pattern) =>
    pattern.exec(output.stdout),
  );
  const kubectl = async (...args) =>
    (await run(binary, args, { cwd: directory, env: { KUBECONFIG: kubeconfig, HOME: join(directory, '.home') } }))
      .stdout;
  await kubectl('apply', '-f', 'sample.yaml');
  await kubectl('wait', '--for=condition=Ready', 'greeting/hello', '--timeout=60s');

  await edit('src/operator.ts', 'return manager;', 'return manager(;');
  await expect.poll(() => output.stderr).toMatch(/error: cannot load src\/operator.ts: [^]*operator.ts:\d+/);
  await edit(
    'src/operator.ts',
    /ConfigMap|manager\(;|data:|who: z.string\(\)/g,
    (text) =>
      ({ ConfigMap: 'Secret', 'manager(;': 'manager;', 'data:': 'stringData:' })[text] ??
      `${text}, mood: z.string().default('fine')`,
  );
  await expect.poll(lives).toBe(2);
  await expect.poll(() => kubectl('get', 'secret/hello', '-o', 'jsonpath={.data.message}')).toBe(btoa('Hello, world'));
  await expect.poll(() => kubectl('get', 'greeting/hello', '-o', 'jsonpath={.spec.mood}')).toBe('fine');
  expect(output.stdout).toContain('applied ClusterRole shop');

  const started = await descendantsOf(child.pid);
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 0 });
  await expect.poll(() => Promise.all(started.map(isAlive))).not.toContain(true);
  expect([started.length > 3, existsSync(kubeconfig)]).toEqual([true, false]);
}, 240_000);

it('warns that it collects no garbage, if kube-controller-manager is missing', async (context) => {
  const { launch, init, directory } = await scratch(context);
  await init();
  const [binaries, assets] = [await findBinaries(), join(directory, '.assets')];
  await mkdir(assets);
  for (const name of ['etcd', 'kube-apiserver', 'kubectl']) await symlink(binaries[name], join(assets, name));
  const { child, output, ended } = launch(['dev'], { env: { KUBEBUILDER_ASSETS: assets } });

  await context.expect.poll(() => output.stderr, { timeout: 120_000 }).toContain('has no garbage collector');
  child.kill('SIGINT');
  context.expect(await ended).toMatchObject({ code: 0 });
}, 240_000);
