import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { delimiter } from 'node:path';
import { inspect, promisify } from 'node:util';
import { findBinaries } from '@keelson/testing';
import { AuthenticationV1Api, KubeConfig } from '@kubernetes/client-node';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { createClient, SelfSubjectReview } from '../../src/index.js';
import { locationOf, runsInPod } from '../../src/internal.js';
import {
  alice,
  ALICE,
  asUser,
  bob,
  BOB,
  carol,
  carolData,
  cluster,
  oidc,
  plane,
  pluginGiving,
  port,
  useControlPlane,
} from './cluster.js';
import { forms } from './forms.js';
import { listen, startConnectProxy, startSocksProxy } from './proxies.js';
import { createScratch, kubeconfigOf } from './scratch.js';

// A test cannot write to the path where a pod's files are mounted, so that one default is moved.
const pod = vi.hoisted(() => ({ serviceAccountDirectory: undefined }));
vi.mock('../../src/credentials/source.js', async (original) => {
  const { createCredentialSource } = await original();
  return { createCredentialSource: (options) => createCredentialSource({ ...options, ...pod }) };
});

useControlPlane();

const nameOf = async (client) => (await whoami(client)).username;

function connect(options) {
  const client = createClient(options);
  onTestFinished(() => client.close());
  return client;
}

async function whoami(client) {
  return (await client.create(SelfSubjectReview, { metadata: {} })).status.userInfo;
}

async function askKubectl(kubeconfig) {
  return JSON.parse(await plane.kubectl(['auth', 'whoami', '-o', 'json'], { kubeconfig })).status.userInfo;
}

describe('the identity that kubectl gets', () => {
  it.for(Object.keys(forms))('is ours with %s', async (name) => {
    const [username, write] = forms[name];
    const scratch = createScratch(onTestFinished);
    const kubeconfig = scratch.write('config', write(scratch));
    const [ours, theirs] = await Promise.all([whoami(connect({ kubeconfig })), askKubectl(kubeconfig)]);
    expect(ours).toEqual(theirs);
    expect(ours.username).toBe(username);
  });

  it('is ours with several files in KUBECONFIG', async () => {
    const { write, path } = createScratch(onTestFinished);
    write('b/token', alice.token);
    const last = asUser({ token: plane.token, as: 'intruder' });
    const files = [
      path('missing'),
      write('empty', ''),
      write('a/config', { 'current-context': 'main', clusters: null }),
      write('b/config', { users: [{ name: 'main', user: { tokenFile: 'token' } }] }),
      write('c/config', { ...last, 'current-context': 'other' }),
    ];
    vi.stubEnv('KUBECONFIG', files.join(delimiter));
    onTestFinished(() => void vi.unstubAllEnvs());
    const { stdout } = await promisify(execFile)((await findBinaries()).kubectl, [
      'auth',
      'whoami',
      '-o',
      'json',
      `--cache-dir=${path('cache')}`,
    ]);
    expect(await whoami(connect({}))).toEqual(JSON.parse(stdout).status.userInfo);
    expect(stdout).toContain(ALICE);
  });
});

it("means the pod's namespace by a context that names none, and only in a pod", async () => {
  const { write, directory } = createScratch(onTestFinished);
  write('namespace', 'shop');
  pod.serviceAccountDirectory = directory;
  onTestFinished(() => void vi.unstubAllEnvs());
  const kubeconfig = write('config', asUser({ token: alice.token }));
  vi.stubEnv('POD_NAMESPACE', undefined);
  for (const [host, namespace, inPod] of [
    [undefined, 'default', false],
    ['127.0.0.1', 'shop', true],
  ]) {
    vi.stubEnv('KUBERNETES_SERVICE_HOST', host);
    const client = connect({ kubeconfig }).derive({});
    expect([await locationOf(client), runsInPod()]).toEqual([{ namespace, inPod }, inPod]);
    expect(await client.defaultNamespace()).toBe(namespace);
  }
});

describe('an exec plugin', () => {
  it('runs once for 20 requests, and once more when all 20 are refused', async () => {
    const scratch = createScratch(onTestFinished);
    const plugin = scratch.plugin(
      `[ -f "${scratch.path('ran')}" ] && token=${alice.token} || token=revoked; touch "${scratch.path('ran')}"
       echo '{"status":{"token":"'$token'"}}'`,
    );
    const client = connect({ kubeconfig: scratch.write('config', asUser({ exec: plugin.exec })) });
    const twenty = () => Promise.all(Array.from({ length: 20 }, () => nameOf(client)));
    expect(await twenty()).toEqual(Array(20).fill(ALICE));
    expect(plugin.runs()).toBe(2);
    await twenty();
    expect(plugin.runs()).toBe(2);
  });

  it('is killed by close() when it hangs', async () => {
    const scratch = createScratch(onTestFinished);
    const plugin = scratch.hungPlugin();
    const client = connect({ kubeconfig: scratch.write('config', asUser({ exec: plugin.exec })) });
    const outcome = whoami(client).catch((error) => error);
    await expect.poll(plugin.isRunning).toBe(true);
    client.close();
    expect((await outcome).message).toMatch(/closed/);
    await expect.poll(plugin.isRunning).toBe(false);
  });
});

describe('the way to the server', () => {
  const write = (cluster) =>
    createScratch(onTestFinished).write('config', kubeconfigOf(cluster, { token: alice.token }));
  // The name resolves nowhere, so only a proxy can reach it.
  const hidden = () => ({ ...cluster, server: 'https://api.invalid:6443', 'tls-server-name': 'localhost' });

  it.for([
    ['http', startConnectProxy],
    ['socks5', startSocksProxy],
  ])('goes through a proxy-url of %s', async ([scheme, startProxy]) => {
    const proxy = await startProxy(port, onTestFinished, 'me:secret');
    const kubeconfig = write({ ...hidden(), 'proxy-url': `${scheme}://me:secret@127.0.0.1:${proxy.port}` });
    expect(await whoami(connect({ kubeconfig }))).toEqual(await askKubectl(kubeconfig));
    expect(new Set(proxy.targets)).toEqual(new Set(['api.invalid:6443']));
  });

  it('goes through HTTPS_PROXY, except to loopback', async () => {
    const proxy = await startConnectProxy(port, onTestFinished);
    vi.stubEnv('HTTPS_PROXY', `127.0.0.1:${proxy.port}`);
    vi.stubEnv('NO_PROXY', 'example.com');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await nameOf(connect({ kubeconfig: write(cluster) }))).toBe(ALICE);
    expect(proxy.targets).toEqual([]);
    expect(await nameOf(connect({ kubeconfig: write(hidden()) }))).toBe(ALICE);
    expect(proxy.targets).toEqual(['api.invalid:6443']);
  });

  it('checks the certificate against tls-server-name', async () => {
    const client = connect({ kubeconfig: write({ ...cluster, 'tls-server-name': 'other.invalid' }) });
    await expect(whoami(client)).rejects.toThrow(/other\.invalid/);
  });

  it('keeps a path prefix', async () => {
    const gateway = createServer(await plane.servingCertificate(), (incoming, reply) => {
      const [, path] = /^\/clusters\/one(\/\w.*)/.exec(incoming.url) ?? [];
      if (!path) return void reply.writeHead(404).end();
      const options = { method: incoming.method, headers: incoming.headers, ca: readFileSync(plane.caFile) };
      incoming.pipe(
        request(plane.url + path, options, (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers))),
      );
    });
    const server = `https://127.0.0.1:${(await listen(gateway, onTestFinished)).port}/clusters/one/`;
    const kubeconfig = write({ ...cluster, server });
    expect(await whoami(connect({ kubeconfig }))).toEqual(await askKubectl(kubeconfig));
  });
});

describe("client-node's KubeConfig", () => {
  function load(user) {
    const config = new KubeConfig();
    config.loadFromString(stringify(asUser(user)));
    return config;
  }
  const review = async (config) =>
    (await config.makeApiClient(AuthenticationV1Api).createSelfSubjectReview({ body: {} })).status.userInfo.username;

  it('is accepted and given back', async () => {
    const kubeconfig = load(carolData());
    const client = connect({ kubeconfig });
    expect(await nameOf(client)).toBe('carol');
    expect(await client.kubeConfig()).toBe(kubeconfig);
    expect(await nameOf(connect({ kubeconfig: load({ token: plane.token, as: 'jane' }) }))).toBe('jane');
  });

  it('keeps its own authenticator', async () => {
    const kubeconfig = load({});
    kubeconfig.addAuthenticator({
      isAuthProvider: () => true,
      applyAuthentication: async (_user, options) => void (options.headers.Authorization = `Bearer ${bob.token}`),
    });
    expect(await nameOf(connect({ kubeconfig }))).toBe(BOB);
  });

  it('is refused when it would be anonymous', async () => {
    await expect(whoami(connect({ kubeconfig: load({ tokenFile: 'dropped' }) }))).rejects.toThrow('no credentials');
    await expect(whoami(connect({ kubeconfig: new KubeConfig() }))).rejects.toThrow('no current context');

    const expired = `e30.${Buffer.from('{"exp":1}').toString('base64url')}.hunter2`;
    const error = await whoami(connect({ kubeconfig: load(oidc(expired)) })).catch((error) => error);
    expect(error.message).toContain('id-token has expired');
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });

  it("is made from a file, and shares the plugin's run", async () => {
    const scratch = createScratch(onTestFinished);
    const plugin = pluginGiving(scratch, { clientCertificateData: carol.cert, clientKeyData: carol.key });
    const client = connect({ kubeconfig: scratch.write('config', asUser({ exec: plugin.exec })) });
    const kubeconfig = await client.kubeConfig();
    expect([await review(kubeconfig), await nameOf(client), await nameOf(connect({ kubeconfig }))]).toEqual(
      Array(3).fill('carol'),
    );
    expect(plugin.runs()).toBe(1);
  });

  it('carries several impersonated groups, or refuses where client-node would join them', async () => {
    const user = { token: plane.token, as: 'jane', 'as-groups': ['ops', 'dev'] };
    const client = connect({ kubeconfig: createScratch(onTestFinished).write('config', asUser(user)) });
    const kubeconfig = await client.kubeConfig();
    expect((await whoami(connect({ kubeconfig }))).groups).toEqual(['ops', 'dev', 'system:authenticated']);
    await expect(review(kubeconfig)).rejects.toThrow('several groups');
  });
});

describe('rotation', () => {
  it('picks up a swapped token file when the old token is refused', async () => {
    const { write } = createScratch(onTestFinished);
    const client = connect({ kubeconfig: write('config', asUser({ tokenFile: write('token', 'revoked') })) });
    await expect(whoami(client)).rejects.toThrow(/Unauthorized/);
    write('token', bob.token);
    expect(await nameOf(client)).toBe(BOB);
  });

  it('picks up a new client certificate, but not half of one', async () => {
    const { write } = createScratch(onTestFinished);
    const user = { 'client-certificate': write('cert', carol.cert), 'client-key': write('key', carol.key) };
    const client = connect({ kubeconfig: write('config', asUser(user)) });
    const dave = await plane.clientCertificate({ user: 'dave' });
    expect(await nameOf(client)).toBe('carol');

    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    write('cert', dave.cert);
    vi.advanceTimersByTime(30_000);
    expect(await nameOf(client)).toBe('carol');
    write('key', dave.key);
    vi.advanceTimersByTime(30_000);
    expect(await nameOf(client)).toBe('dave');
  });

  it("follows a pod's token and CA through a restart under a new CA", async () => {
    const { write, directory } = createScratch(onTestFinished);
    write('token', alice.token);
    write('ca.crt', readFileSync(plane.caFile));
    pod.serviceAccountDirectory = directory;
    vi.stubEnv('KUBECONFIG', undefined);
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', String(port));
    onTestFinished(() => void vi.unstubAllEnvs());
    const client = connect({});
    expect(await nameOf(client)).toBe(ALICE);

    await plane.restartApiServer({ rotateCa: true });
    await expect.poll(() => whoami(client).catch((error) => error.message)).toMatch(/certificate/);
    write('token', bob.token);
    write('ca.crt', readFileSync(plane.caFile));
    // The clock stands still, so only the TLS failure can have caused the re-read.
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    expect(await nameOf(client)).toBe(BOB);
  });
});
