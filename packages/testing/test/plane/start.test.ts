import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { buildForChildren } from '../child.js';
import { processesMentioning } from '../processes.js';
import { reservePort } from '../../src/free-port.js';
import { findBinaries, freePort, startControlPlane } from '../../src/index.js';

vi.mock('../../src/free-port.js', { spy: true });

let children;
let scratch;
beforeAll(async () => {
  await findBinaries();
  children = await buildForChildren();
});
afterAll(() => children?.remove());
beforeEach(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'keelson-start-'));
  vi.stubEnv('TMPDIR', scratch);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(scratch, { recursive: true, force: true });
});

const leftovers = async () => [...processesMentioning(scratch), ...(await readdir(scratch))];
const apiServerRuns = () => processesMentioning(scratch).some((line) => line.includes('--etcd-servers'));

it('quotes the API server on a wrong flag, and leaves nothing', async () => {
  await expect(startControlPlane({ apiServerFlags: ['--no-such-flag'] })).rejects.toThrow(
    /kube-apiserver ended with exit code 1[^]*unknown flag: --no-such-flag/,
  );
  expect(await leftovers()).toEqual([]);
});

it('refuses a wrong option or a missing file before it starts anything', async () => {
  await expect(startControlPlane({ crd: [] })).rejects.toThrow('no option "crd"');
  await expect(startControlPlane({ apiServerFlags: ['--secure-port=1'] })).rejects.toThrow('--secure-port');
  await expect(startControlPlane({ crds: [join(scratch, 'absent.yaml')] })).rejects.toThrow('absent.yaml');
  expect(await leftovers()).toEqual([]);
});

it('can be aborted half way, and leaves nothing', async () => {
  const abort = new AbortController();
  const starting = startControlPlane({ signal: abort.signal });
  await expect.poll(apiServerRuns).toBe(true);
  abort.abort(new Error('changed my mind'));
  await expect(starting).rejects.toThrow('changed my mind');
  expect(await leftovers()).toEqual([]);
});

it('moves to other ports when etcd and the API server each lose the race for theirs', async () => {
  const squatter = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  const taken = squatter.address().port;
  const [a, b, c] = [await freePort(), await freePort(), await freePort()];
  // etcd asks for two ports on each attempt.
  for (const port of [taken, a, b, c, taken]) vi.mocked(reservePort).mockResolvedValueOnce(port);

  await using plane = await startControlPlane();
  expect(await plane.request('GET', '/readyz')).toBe('ok');
  expect(plane.url).not.toContain(`:${taken}`);
});

it.each([
  ['SIGKILL', (pid) => process.kill(pid, 'SIGKILL')],
  ['Ctrl-C', (pid) => process.kill(-pid, 'SIGINT')],
])('leaves no process and no folder when its owner dies of %s', async (_, interrupt) => {
  const { child, exited } = children.run('await testing.startControlPlane();', {});
  onTestFinished(() => void child.kill('SIGKILL'));
  await expect.poll(apiServerRuns).toBe(true);
  interrupt(child.pid);
  await exited;
  await expect.poll(leftovers).toEqual([]);
});

it('lets its owner exit by itself after stop, and outlives Ctrl-C until then', async () => {
  const script = `
    const plane = await testing.startControlPlane();
    const proxy = await testing.startFaultProxy(plane);
    process.once('SIGINT', async () => {
      console.log(await plane.request('GET', '/readyz'));
      await proxy.stop();
      await plane.stop();
    });
    console.log('started');`;
  const { child, exited, nextLine } = children.run(script, {});
  onTestFinished(() => void child.kill('SIGKILL'));
  expect(await nextLine()).toBe('started');
  process.kill(-child.pid, 'SIGINT');
  expect(await nextLine()).toBe('ok');
  expect(await exited).toEqual([0, null]);
  expect(await leftovers()).toEqual([]);
});
