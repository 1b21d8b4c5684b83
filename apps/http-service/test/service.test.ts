import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { freePort, startControlPlane } from '@keelson/testing';
import { expect, it, onTestFinished } from 'vitest';

const MAIN = fileURLToPath(new URL('../dist/main.js', import.meta.url));

it('serves from every replica, and passes its job on, with rights in one namespace', async () => {
  await using plane = await startControlPlane();
  const namespace = await plane.createNamespace();
  const rules = [
    { apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch', 'delete'] },
    { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['create', 'get', 'update', 'watch'] },
  ];
  const { kubeconfig } = await plane.createUser({ namespace, rules });
  const addFlag = (name, data) =>
    plane.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace, name, labels: { 'example.com/flag': '' } },
      data,
    });

  async function start() {
    const port = await freePort();
    const env = { KUBECONFIG: kubeconfig, HOST: '127.0.0.1', PORT: String(port) };
    const child = spawn(process.execPath, [MAIN], { env, stdio: 'ignore' });
    onTestFinished(() => void child.kill('SIGKILL'));
    const get = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
    await expect.poll(() => get('/readyz')).toBe('ok');
    return { child, get, isLeader: async () => JSON.parse(await get('/statusz')).leader };
  }

  await addFlag('lasting', { value: 'on' });
  const first = await start();
  await expect.poll(first.isLeader).toBe(true);
  const second = await start();
  expect([await second.get('/'), await second.isLeader()]).toEqual(['{"lasting":"on"}', false]);
  expect(await second.get('/metrics')).toContain('keelson_informer_objects{informer="informer:configmaps"} 1');

  first.child.kill('SIGTERM');
  expect(await once(first.child, 'exit')).toEqual([0, null]);
  await addFlag('old', { value: 'on', expires: '2020-01-01' });
  await expect
    .poll(() => plane.kubectl(['get', 'configmaps', '-n', namespace, '-o', 'name']))
    .toBe('configmap/lasting\n');
  expect(await second.isLeader()).toBe(true);
});
