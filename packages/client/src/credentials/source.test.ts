import { rmSync } from 'node:fs';
import { delimiter } from 'node:path';
import { rootCertificates } from 'node:tls';
import { inspect } from 'node:util';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { createScratch, kubeconfigOf } from '../../test/kubeconfigs/scratch.js';
import { createCredentialSource } from './source.js';

// Nothing in this file may need client-node, which costs a pod a second and tens of megabytes.
vi.mock('@kubernetes/client-node', () => Promise.reject(new Error('client-node was imported')));

const never = new AbortController().signal;
const cluster = { server: 'https://api.invalid' };
const user = { token: 'hunter2' };
const pod = { KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '6443' };
afterEach(() => void vi.useRealTimers());

function setUp(env = {}) {
  const scratch = createScratch(onTestFinished);
  scratch.write('account/token', 'first\n');
  scratch.write('account/ca.crt', rootCertificates[0]);
  scratch.write('account/namespace', 'shop');
  scratch.write('.kube/config', kubeconfigOf({ server: 'https://home.invalid' }, user));
  const create = (more = {}) =>
    createCredentialSource({
      env: { HOME: scratch.directory, ...env, ...more },
      serviceAccountDirectory: scratch.path('account'),
    });
  return { ...scratch, create };
}

describe('finding the cluster', () => {
  it('tries KUBECONFIG, then the pod, then the home file', async () => {
    const { create, write } = setUp();
    const KUBECONFIG = write('named', kubeconfigOf(cluster, user));
    expect((await create({ ...pod, KUBECONFIG }).current(never)).server.host).toBe('api.invalid');
    expect((await create(pod).current(never)).server.host).toBe('[fd00::1]:6443');
    expect((await create().current(never)).server.host).toBe('home.invalid');
  });

  it('does not fall back when KUBECONFIG names nothing, and looks again next time', async () => {
    const { create, path, write } = setUp(pod);
    const source = create({ KUBECONFIG: [path('a'), path('b')].join(delimiter) });
    await expect(source.current(never)).rejects.toThrow('KUBECONFIG names no file that exists');
    write('b', kubeconfigOf(cluster, user));
    expect((await source.current(never)).server.host).toBe('api.invalid');
  });

  it('says where it looked', async () => {
    const { create, path } = setUp(pod);
    rmSync(path('.kube/config'));
    rmSync(path('account/token'));
    await expect(create().current(never)).rejects.toThrow(/KUBECONFIG is not set.*automount.*\.kube.config/);
  });

  it('stays on its context when the file changes', async () => {
    const { create, write } = setUp();
    const source = create();
    const first = await source.current(never);
    write('.kube/config', kubeconfigOf(cluster, user));
    source.invalidate(first);
    expect((await source.current(never)).server.host).toBe('home.invalid');
  });

  it('does not quote a kubeconfig that was given in place of its path', async () => {
    const config = kubeconfigOf(cluster, user);
    for (const text of [stringify(config), JSON.stringify(config)]) {
      for (const options of [{ kubeconfig: text }, { env: { KUBECONFIG: text } }]) {
        const source = createCredentialSource(options);
        const error = await source.current(never).catch((error) => error);
        expect(error.message).toContain("a file's contents");
        expect(inspect(error)).not.toContain('hunter2');
      }
    }
  });

  it.each([{ kubeconfig: '' }, { kubeconfig: null }, { kubeconfig: {} }, { env: 'x' }, { execTimeoutMs: NaN }])(
    'refuses %o at once',
    (options) => {
      expect(() => createCredentialSource(options)).toThrow(TypeError);
      expect(() => createCredentialSource(options)).toThrow(`${Object.keys(options)[0]} must be`);
    },
  );
});

describe('in a pod', () => {
  it("takes the pod's namespace unless a context names another, and knows whose it is", async () => {
    const { create, write } = setUp();
    const naming = (namespace) => {
      const config = kubeconfigOf(cluster, user);
      config.contexts[0].context.namespace = namespace;
      return { KUBECONFIG: write(`config-${namespace}`, config) };
    };
    for (const [env, namespace, inPod] of [
      [pod, 'shop', true],
      [{ ...pod, POD_NAMESPACE: 'told' }, 'told', true],
      [{ ...pod, ...naming(undefined) }, 'shop', true],
      [{ ...pod, ...naming('shop') }, 'shop', true],
      [{ ...pod, ...naming('default') }, 'default', false],
      [naming('shop'), 'shop', false],
      [{ POD_NAMESPACE: 'told', ...naming(undefined) }, 'default', false],
    ]) {
      expect(await create(env).current(never)).toMatchObject({ namespace, inPod });
    }
  });

  it('loads no YAML parser', async () => {
    vi.doMock('yaml', () => Promise.reject(new Error('yaml was imported')));
    onTestFinished(() => void vi.doUnmock('yaml'));
    vi.resetModules();
    const fresh = await import('./source.js');
    const serviceAccountDirectory = setUp().path('account');
    const credentials = await fresh.createCredentialSource({ env: pod, serviceAccountDirectory }).current(never);
    expect(credentials).toMatchObject({ namespace: 'shop', headers: { authorization: 'Bearer first' } });
  });

  it('follows rotation within 30 s, and changes the TLS settings only when they differ', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { create, write } = setUp(pod);
    const source = create();
    const first = await source.current(never);
    write('account/token', 'second');
    vi.advanceTimersByTime(29_999);
    expect(await source.current(never)).toBe(first);

    vi.advanceTimersByTime(1);
    const second = await source.current(never);
    expect(second.headers.authorization).toBe('Bearer second');
    expect(second.tls).toBe(first.tls);

    write('account/ca.crt', rootCertificates[1]);
    source.invalidate(second);
    expect(String((await source.current(never)).tls.ca)).toBe(rootCertificates[1]);
  });

  it('keeps the last good files through a swap', async () => {
    const { create, write, path } = setUp(pod);
    const source = create();
    const first = await source.current(never);
    rmSync(path('account/token'));
    write('account/ca.crt', rootCertificates[1].slice(0, 200));
    source.invalidate(first);
    expect(await source.current(never)).toEqual(first);
  });

  it('names a token file that stays broken once the last token is refused', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { create, write } = setUp(pod);
    const source = create();
    source.invalidate(await source.current(never));
    write('account/token', '');
    await source.current(never);
    vi.advanceTimersByTime(60_000);
    source.invalidate(await source.current(never));
    await expect(source.current(never)).rejects.toMatchObject({
      reason: 'CredentialsUnavailable',
      message: expect.stringMatching(/token file ".*token" is empty/),
    });
  });
});

describe('a kubeconfig that cannot be used', () => {
  const good = kubeconfigOf(cluster, user);
  const text = stringify(good);
  const withUser = (user) => kubeconfigOf(cluster, user);
  const withCluster = (more) => kubeconfigOf({ ...cluster, ...more }, user);

  it.each([
    ['save it as UTF-8', Buffer.from(`# café\n${text}`, 'latin1')],
    ['larger than 16 MiB', Buffer.alloc(2 ** 24 + 1, '#')],
    ['invalid YAML at line 16', text.replace('hunter2', 'hunter2: x')],
    ['an alias', text.replace('hunter2', '*hunter2')],
    ['expected a mapping of fields, found a string', 'hunter2'],
    ['its kind is "Secret"', { ...good, kind: 'Secret' }],
    ['"current-context" is not set', { ...good, 'current-context': '' }],
    ['no context named "other" (contexts: "main")', { ...good, 'current-context': 'other' }],
    ['no user named "other"', kubeconfigOf(cluster, user, { user: 'other' })],
    ['names no user', kubeconfigOf(cluster, user, { user: null })],
    ['two users are named "main"', { ...good, users: [...good.users, ...good.users] }],
    ['there are no credentials', withUser({ Token: 'hunter2' })],
    ['"token" must be a string', withUser({ token: ['hunter2'] })],
    ['holds a line break', withUser({ token: 'hunter2\nhunter2' })],
    ['need "as"', withUser({ ...user, 'as-groups': ['ops'] })],
    ['control character', withUser({ ...user, as: 'jane\r\nx: y' })],
    ['impersonate is blank', withUser({ ...user, as: ' ' })],
    ['needs "client-key"', withUser({ 'client-certificate': 'cert.pem' })],
    ['not a PEM pair', withUser({ 'client-certificate-data': 'AAAA', 'client-key-data': btoa('hunter2') })],
    ["a file's contents", withUser({ 'client-certificate-data': 'AAAA', 'client-key': 'hunter2'.repeat(50) })],
    ['"gcp" is not supported', withUser({ 'auth-provider': { name: 'gcp', config: { 'access-token': 'hunter2' } } })],
    ['no standard input', withUser({ exec: { command: 'login', interactiveMode: 'Always' } })],
    ['starts with https://', withCluster({ server: 'api.invalid:6443' })],
    ['holds a user name or password', withCluster({ server: 'https://me:hunter2@api.invalid' })],
    ['must be true or false', withCluster({ 'insecure-skip-tls-verify': 'false' })],
    ['not both', withCluster({ 'insecure-skip-tls-verify': true, 'certificate-authority': 'ca.crt' })],
    ['ca.crt": no such file', withCluster({ 'certificate-authority': 'ca.crt' })],
    ['not a PEM certificate', withCluster({ 'certificate-authority-data': 'AAAA' })],
  ])('is named with the cause and no credentials: %s', async (problem, contents) => {
    const kubeconfig = createScratch(onTestFinished).write('config', contents);
    const source = createCredentialSource({ kubeconfig, env: {} });
    const error = await source.current(never).catch((error) => error);
    expect(error).toMatchObject({ name: 'ConfigError', reason: 'InvalidConfig' });
    expect(error.message).toContain(problem);
    expect(error.message).toContain(kubeconfig);
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });
});

it('sends no credentials to an http:// server', async () => {
  const config = kubeconfigOf({ server: 'http://api.invalid:8001' }, { ...user, as: 'jane' });
  const kubeconfig = createScratch(onTestFinished).write('config', config);
  const { headers } = await createCredentialSource({ kubeconfig, env: {} }).current(never);
  expect(headers).toEqual({ 'impersonate-user': 'jane' });
});
