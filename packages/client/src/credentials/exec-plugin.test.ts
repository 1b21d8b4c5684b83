import { inspect } from 'node:util';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { createScratch, kubeconfigOf } from '../../test/kubeconfigs/scratch.js';
import { createCredentialSource } from './source.js';

const never = new AbortController().signal;
afterEach(() => void vi.useRealTimers());

function sourceFor(scratch, exec, { cluster = {}, execTimeoutMs = undefined } = {}) {
  const kubeconfig = scratch.write('config', kubeconfigOf({ server: 'https://api.invalid', ...cluster }, { exec }));
  const source = createCredentialSource({ kubeconfig, execTimeoutMs, env: { PATH: process.env.PATH } });
  onTestFinished(source.close);
  return source;
}

it('keeps a token until it expires, and one without an expiry for good', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2030-01-01T00:00:00Z') });
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin();
  const source = sourceFor(scratch, plugin.exec);
  const tokenAt = async (time) => (vi.setSystemTime(time), (await source.current(never)).headers.authorization);

  plugin.answer({ token: 'first', expirationTimestamp: '2030-01-01T01:00:00Z' });
  expect(await tokenAt('2030-01-01T00:00:00Z')).toBe('Bearer first');
  plugin.answer({ token: 'second' });
  expect(await tokenAt('2030-01-01T00:59:59Z')).toBe('Bearer first');
  expect(await tokenAt('2030-01-01T01:00:00Z')).toBe('Bearer second');
  expect(await tokenAt('2040-01-01T00:00:00Z')).toBe('Bearer second');
  expect(plugin.runs()).toBe(2);
});

it.each([
  ['YAML', 'kind: ExecCredential\nstatus:\n  token: first\n  expirationTimestamp: 2999-01-01T00:00:00Z\n'],
  ["Go's zero time as its expiry", '{"status":{"token":"first","expirationTimestamp":"0001-01-01T00:00:00Z"}}'],
])('keeps the token of a plugin that prints %s', async (_name, output) => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin(`cat "${scratch.write('output', output)}"`);
  const source = sourceFor(scratch, plugin.exec);
  for (let turn = 0; turn < 2; turn++) expect((await source.current(never)).headers.authorization).toBe('Bearer first');
  expect(plugin.runs()).toBe(1);
});

it('runs once more for any number of refusals of the same credentials', async () => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin();
  plugin.answer({ token: 'same' });
  const source = sourceFor(scratch, plugin.exec);
  const refused = await source.current(never);

  source.invalidate(refused);
  const renewing = source.current(never);
  source.invalidate(refused);
  const renewed = await renewing;
  source.invalidate(refused);

  expect(await source.current(never)).toBe(renewed);
  expect(renewed.tls).toBe(refused.tls);
  expect(plugin.runs()).toBe(2);
});

it('goes on for the other callers when the one that started it aborts', async () => {
  const scratch = createScratch(onTestFinished);
  const answer = scratch.path('answer.json');
  const plugin = scratch.plugin(`until [ -f "${answer}" ]; do sleep 0.02; done; cat "${answer}"`);
  const source = sourceFor(scratch, plugin.exec);
  const impatient = new AbortController();
  const [first, second] = [source.current(impatient.signal), source.current(never)];
  await expect.poll(plugin.runs).toBe(1);

  impatient.abort(new Error('gave up'));
  await expect(first).rejects.toThrow('gave up');
  plugin.answer({ token: 'late' });
  expect((await second).headers.authorization).toBe('Bearer late');
  expect(plugin.runs()).toBe(1);
});

it('kills a hung plugin at the timeout', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.hungPlugin();
  const source = sourceFor(scratch, plugin.exec, { execTimeoutMs: 600_000 });
  const outcome = source.current(never).catch((error) => error);
  await expect.poll(plugin.isRunning).toBe(true);

  vi.advanceTimersByTime(600_000);
  expect((await outcome).message).toContain('did not finish within 600000 ms');
  await expect.poll(plugin.isRunning).toBe(false);
});

it('does not wait for a child that the plugin leaves holding its output', async () => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin(
    `(while [ -d "${scratch.directory}" ]; do sleep 0.1; done) &\ncat "${scratch.path('answer.json')}"`,
  );
  plugin.answer({ token: 'done' });
  expect((await sourceFor(scratch, plugin.exec).current(never)).headers.authorization).toBe('Bearer done');
});

it('passes arguments, environment and cluster information', async () => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin(
    `printf '["%s", "%s", %s]' "$1" "$REGION" "$KUBERNETES_EXEC_INFO" > "${scratch.path('seen')}"
     cat "${scratch.path('answer.json')}"`,
  );
  plugin.answer({ token: 'any' });
  const exec = { ...plugin.exec, args: ['a $b'], env: [{ name: 'REGION', value: 'north' }], provideClusterInfo: true };
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
  await sourceFor(scratch, exec, { cluster: { extensions } }).current(never);

  const spec = { interactive: false, cluster: { server: 'https://api.invalid', config: { audience: 'shop' } } };
  expect(JSON.parse(scratch.read('seen'))).toEqual([
    'a $b',
    'north',
    { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec },
  ]);
});

it.each([
  ['echo hunter2; exit 3', 'exited with code 3'],
  ['echo hunter2', 'did not print an ExecCredential'],
  [`echo 'status: { token: "hunter2'`, 'did not print an ExecCredential'],
  ['yes hunter2 2>/dev/null', 'printed more than 1 MiB'],
  [`echo '{"token":"hunter2"}'`, 'neither status.token nor a client certificate'],
  [`echo '{"status":{"token":["hunter2"]}}'`, 'status.token that is not a string'],
  [`printf %s '{"status":{"token":"hunter2\\nx"}}'`, 'no header can carry'],
  [`echo '{"status":{"clientKeyData":"hunter2"}}'`, 'not a PEM pair'],
  [`echo '{"status":{"token":"hunter2","expirationTimestamp":"soon"}}'`, 'not a time'],
])('reports `%s` without its output, and tries again', async (script, problem) => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin(script);
  const source = sourceFor(scratch, { ...plugin.exec, args: ['--password=hunter2'] });
  const error = await source.current(never).catch((error) => error);
  expect(error).toMatchObject({ name: 'CredentialsError', message: expect.stringContaining(problem) });
  expect(inspect(error)).not.toContain('hunter2');

  scratch.plugin();
  plugin.answer({ token: 'mended' });
  expect((await source.current(never)).headers.authorization).toBe('Bearer mended');
});

it('gives the install hint of a plugin that is missing', async () => {
  const source = sourceFor(createScratch(onTestFinished), { command: './absent', installHint: 'Install absent.' });
  await expect(source.current(never)).rejects.toThrow('no such file or directory. Install absent.');
});
