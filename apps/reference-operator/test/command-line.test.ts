import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { describe, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { inProject, launch } from './process.js';

const NO_CLUSTER = ['--kubeconfig=/no/such/kubeconfig', '--health-probe-bind-address=0'];

describe.concurrent('bad input', () => {
  it.for([
    [['--leader-elekt'], "unknown option '--leader-elekt'"],
    [['--cache-sync-timeout=15'], /--cache-sync-timeout.*'15' is invalid.*15s or 500ms/],
    [['--leader-elect-retry-period=0s'], /--leader-elect-retry-period.*above zero/],
    [['--metrics-bind-address=8080'], /--metrics-bind-address.*'8080' is invalid/],
    [['--metrics-bind-address=:99999'], /--metrics-bind-address.*':99999' is invalid/],
    [['--leader-elect=maybe'], /--leader-elect.*true or false/],
    [['--leader-elect-fence'], '--leader-elect-fence needs --leader-elect'],
    [['--leader-elect-resource-namespace=locks'], 'the --leader-elect-* flags need --leader-elect'],
    [
      ['--leader-elect', '--leader-elect-lease-duration=5s'],
      /lease-duration.*longer than --leader-elect-renew-deadline/,
    ],
    [['--leader-elect', '--leader-elect-resource-namespace=Not_Valid'], /--leader-elect-resource-namespace.*Not_Valid/],
    [[], '/no/such/kubeconfig'],
  ])('exits 1 with one message for %j', async ([args, message], { expect }) => {
    const { code, stderr } = await launch([...NO_CLUSTER, ...args]).ended;
    expect(code).toBe(1);
    expect(stderr.match(/^error: .*/gm)).toHaveLength(1);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it('names a port that is in use', async ({ expect, onTestFinished }) => {
    const server = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const address = `127.0.0.1:${server.address().port}`;
    const { code, stderr } = await launch([...NO_CLUSTER, `--health-probe-bind-address=${address}`]).ended;
    expect(code).toBe(1);
    expect(stderr).toContain(address);
  });
});

describe.concurrent('manifests', () => {
  async function filesIn(folder) {
    const entries = await readdir(folder, { recursive: true, withFileTypes: true });
    const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
    return Object.fromEntries(
      await Promise.all(paths.map(async (path) => [relative(folder, path), await readFile(path, 'utf8')])),
    );
  }

  it('are what config/ holds: if not, run `npm run manifests`', async ({ expect, onTestFinished }) => {
    const folder = await mkdtemp(join(tmpdir(), 'manifests-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    expect(await launch(['manifests', '--output', folder]).ended).toMatchObject({ code: 0, stderr: '' });
    expect(await filesIn(inProject('config'))).toEqual(await filesIn(folder));
  });

  it('hold a Namespace of another name only when asked', async ({ expect }) => {
    const print = (...args) => launch(['manifests', '--namespace=shared', ...args]).ended;
    expect(await print()).toMatchObject({ code: 1, stderr: expect.stringContaining('needs --create-namespace') });
    expect((await print('--create-namespace=true')).stdout).toMatch(/^kind: Namespace$/m);
    expect(await print('--create-namespace=false')).toMatchObject({
      code: 0,
      stdout: expect.not.stringMatching(/^kind: Namespace$/m),
    });
  });

  it('are all printed, with no cluster', async ({ expect }) => {
    const { code, stdout } = await launch(['manifests'], { env: { KUBECONFIG: '/no/such/kubeconfig' } }).ended;
    const objectsOf = (text) => parseAllDocuments(text).map((document) => JSON.stringify(document));
    const { 'kustomization.yaml': _, ...files } = await filesIn(inProject('config'));
    expect(code).toBe(0);
    expect(objectsOf(stdout).sort()).toEqual(Object.values(files).flatMap(objectsOf).sort());
  });
});
