import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, utimes, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { create } from 'tar';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { buildForChildren } from '../child.js';
import { findBinaries, missingBinaries, startControlPlane } from '../../src/index.js';
import { cacheDirectory } from '../../src/binaries/cache.js';

const NAMES = ['etcd', 'kube-apiserver', 'kubectl'];
const PLATFORM = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;

let scratch;
let server;
let origin;
let files;
let downloads;

async function writeExecutables(folder, names, text = '') {
  await mkdir(join(scratch, folder), { recursive: true });
  for (const name of names) await writeFile(join(scratch, folder, name), text || name, { mode: 0o755 });
  return join(scratch, folder);
}

async function publish({ names = NAMES, hash = undefined, platform = PLATFORM } = {}) {
  await writeExecutables('controller-tools/envtest', names);
  const archive = await create({ gzip: true, cwd: scratch }, ['controller-tools']).concat();
  hash ??= createHash('sha512').update(archive).digest('hex');
  const releases = {};
  for (const version of ['v1.34.2', 'v1.34.10', 'v1.34.11-rc.0', 'v1.35.0']) {
    releases[version] = { [`envtest-${version}-${platform}.tar.gz`]: { hash, selfLink: `${origin}/${version}` } };
    files[`/${version}`] = archive;
  }
  files['/index.yaml'] = stringify({ releases });
}

const cacheEntries = () => readdir(dirname(cacheDirectory()));

beforeEach(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'keelson-find-'));
  files = {};
  downloads = [];
  server = createServer(({ url }, response) => {
    downloads.push(url);
    response.writeHead(files[url] ? 200 : 404).end(files[url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${server.address().port}`;
  vi.stubEnv('KEELSON_ENVTEST_INDEX', `${origin}/index.yaml`);
  vi.stubEnv('XDG_CACHE_HOME', join(scratch, 'cache'));
  vi.stubEnv('PATH', join(scratch, 'path'));
  for (const name of [
    'KUBEBUILDER_ASSETS',
    'TEST_ASSET_ETCD',
    'TEST_ASSET_KUBE_APISERVER',
    'TEST_ASSET_KUBECTL',
    'CI',
  ]) {
    vi.stubEnv(name, undefined);
  }
});

afterEach(async () => {
  vi.unstubAllEnvs();
  server.close().closeAllConnections();
  await rm(scratch, { recursive: true });
});

it('prefers TEST_ASSET variables to KUBEBUILDER_ASSETS, and installs nothing', async () => {
  const assets = await writeExecutables('assets', [...NAMES, 'kube-scheduler']);
  const etcd = join(await writeExecutables('own', ['my-etcd']), 'my-etcd');
  vi.stubEnv('KUBEBUILDER_ASSETS', assets);
  vi.stubEnv('TEST_ASSET_ETCD', etcd);
  expect(await findBinaries()).toEqual({
    etcd,
    'kube-apiserver': join(assets, 'kube-apiserver'),
    kubectl: join(assets, 'kubectl'),
    'kube-scheduler': join(assets, 'kube-scheduler'),
  });
  expect(downloads).toEqual([]);
});

it.each(['TEST_ASSET_ETCD', 'KUBEBUILDER_ASSETS'])('names %s when it leads nowhere', async (variable) => {
  vi.stubEnv(variable, scratch);
  await expect(findBinaries()).rejects.toThrow(`${variable} leads to ${scratch}`);
});

it('installs the newest patch release from the envtest index, once', async () => {
  await publish();
  const binaries = await findBinaries();
  expect(await Promise.all(NAMES.map((name) => readFile(binaries[name], 'utf8')))).toEqual(NAMES);
  expect(await findBinaries()).toEqual(binaries);
  expect(downloads).toEqual(['/index.yaml', '/v1.34.10']);
});

it.each([
  ['a wrong hash', () => publish({ hash: 'bad' }), 'the index promises bad'],
  ['an incomplete archive', () => publish({ names: ['etcd'] }), 'the download holds no kube-apiserver'],
  ['another platform only', () => publish({ platform: 'plan9-mips' }), `no v1.34.x archive for ${PLATFORM}`],
  ['no index', () => {}, 'index.yaml: HTTP 404'],
])('keeps nothing and says what to install, given %s', async (_, arrange, cause) => {
  await arrange();
  const { message } = await findBinaries().catch((error) => error);
  expect(message).toContain(cause);
  expect(message).toContain('kubernetes-server=1.34.3');
  expect(await cacheEntries()).toEqual([]);
});

it.each(['micromamba', 'mamba', 'conda'])('prefers conda-forge when %s is on PATH', async (tool) => {
  const bin = await writeExecutables('package/bin', [...NAMES, 'kube-controller-manager', 'kubelet']);
  const script = `#!/bin/sh\necho "$@" > '${scratch}/args'\n/bin/cp -R '${dirname(bin)}' "$5"\n`;
  await writeExecutables('path', [tool], script);
  expect(await missingBinaries('kube-controller-manager')).toBeUndefined();
  expect(await readFile(join(scratch, 'args'), 'utf8')).toContain('--channel conda-forge kubernetes-server=1.34.3');
  expect(await readdir(cacheDirectory())).not.toContain('kubelet');
  expect(downloads).toEqual([]);
});

it('quotes conda when it fails', async () => {
  await writeExecutables('path', ['conda'], '#!/bin/sh\necho "nothing provides etcd" >&2\nexit 1\n');
  await expect(findBinaries()).rejects.toThrow(/nothing provides etcd[^]*KUBEBUILDER_ASSETS/);
  expect(await cacheEntries()).toEqual([]);
});

it('downloads once for several processes on an empty cache', async () => {
  await publish();
  const children = await buildForChildren();
  onTestFinished(children.remove);
  const runs = [1, 2, 3].map(() => children.run('console.log((await testing.findBinaries()).etcd);', {}));
  for (const { nextLine, exited } of runs) {
    expect(await nextLine()).toBe(join(cacheDirectory(), 'etcd'));
    expect(await exited).toEqual([0, null]);
  }
  expect(downloads).toEqual(['/index.yaml', '/v1.34.10']);
  expect(await cacheEntries()).toEqual([basename(cacheDirectory())]);
});

it('recovers from a dead installer and a damaged cache', async () => {
  await publish();
  await findBinaries();
  await rm(join(cacheDirectory(), 'kubectl'));
  await mkdir(`${cacheDirectory()}.lock`);
  await utimes(`${cacheDirectory()}.lock`, 0, 0);
  expect(await readFile((await findBinaries()).kubectl, 'utf8')).toBe('kubectl');
});

it('gives a reason to skip when a binary is absent, but throws in CI', async () => {
  await publish();
  expect(await missingBinaries('etcd')).toBeUndefined();
  expect(await missingBinaries('kube-scheduler')).toContain('has no kube-scheduler');
  await expect(startControlPlane({ controllerManager: true })).rejects.toThrow('has no kube-controller-manager');
  vi.stubEnv('CI', 'true');
  await expect(missingBinaries('kube-scheduler')).rejects.toThrow('may not skip');
});
