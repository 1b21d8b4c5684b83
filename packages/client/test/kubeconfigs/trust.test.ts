import { createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { startControlPlane } from '@keelson/testing';
import { afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createClient, Namespace } from '../../src/index.js';
import { issue } from './certificates.js';
import { listen } from './proxies.js';
import { createScratch, kubeconfigOf } from './scratch.js';

let root, intermediate;
beforeAll(async () => {
  root = await issue('root');
  intermediate = await issue('intermediate', root);
});
afterEach(() => void vi.restoreAllMocks());

async function get(cluster, user = { token: 'any' }) {
  using client = createClient({
    kubeconfig: createScratch(onTestFinished).write('config', kubeconfigOf(cluster, user)),
  });
  return await client.get(Namespace, { name: 'default' });
}

const trusting = ({ cert }) => ({ 'certificate-authority-data': btoa(cert) });

/** Answers every request with the authority that it named. */
async function startMock({ cert, key }, host = '127.0.0.1') {
  const server = createSecureServer({ cert, key }, ({ authority }, reply) => {
    reply.end(JSON.stringify({ kind: 'Namespace', metadata: {}, authority }));
  });
  return (await listen(server, onTestFinished, host)).port;
}

it('trusts a cluster whose CA is an intermediate, and no sibling of that CA', async () => {
  const { write } = createScratch(onTestFinished);
  const { cert, key } = await issue('api', intermediate, ['api.invalid']);
  // Chosen by the name that is asked for, so the test kit keeps its own certificate.
  const files = `${write('cert', cert + intermediate.cert)},${write('key', key)}`;
  await using plane = await startControlPlane({ apiServerFlags: [`--tls-sni-cert-key=${files}:api.invalid`] });
  const cluster = { server: plane.url, 'tls-server-name': 'api.invalid' };
  const user = { token: plane.token };
  expect((await get({ ...cluster, ...trusting(intermediate) }, user)).metadata.name).toBe('default');
  await expect(get({ ...cluster, ...trusting(await issue('sibling', root)) }, user)).rejects.toThrow('issuer');
});

describe('with no CA in the kubeconfig', () => {
  /** Stands in for the system's store, which a test must not change, or for a Node that cannot read it. */
  function setSystemRoots(roots) {
    const original = tls.getCACertificates;
    tls.getCACertificates = roots && ((type) => (type === 'system' ? roots : []));
    onTestFinished(() => void (tls.getCACertificates = original));
  }
  const start = async () => startMock(await issue('api', root, ['127.0.0.1']));

  it("trusts the system's roots, which a named CA replaces", async () => {
    const server = `https://127.0.0.1:${await start()}`;
    setSystemRoots([root.cert]);
    expect((await get({ server })).kind).toBe('Namespace');
    await expect(get({ server, ...trusting(await issue('other')) })).rejects.toThrow('certificate');
    setSystemRoots([]);
    await expect(get({ server })).rejects.toThrow('certificate');
  });

  it('trusts them for an https:// proxy too', async () => {
    const port = await start();
    const proxy = createServer(await issue('proxy', root, ['127.0.0.1'])).on('connect', (_request, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    });
    const proxyUrl = `https://127.0.0.1:${(await listen(proxy, onTestFinished)).port}`;
    const cluster = { server: `https://127.0.0.1:${port}`, 'proxy-url': proxyUrl, ...trusting(root) };
    setSystemRoots([root.cert]);
    expect((await get(cluster)).kind).toBe('Namespace');
    setSystemRoots(undefined);
    await expect(get(cluster)).rejects.toThrow(/through the proxy.*NODE_EXTRA_CA_CERTS/);
  });

  it('says so where Node cannot read them', async () => {
    setSystemRoots(undefined);
    await expect(get({ server: `https://127.0.0.1:${await start()}` })).rejects.toThrow(
      /does not read the system's certificate authorities.*NODE_EXTRA_CA_CERTS/,
    );
  });
});

const hasIpv6 = Object.values(networkInterfaces()).some((all) => all.some(({ address }) => address === '::1'));

describe.runIf(hasIpv6)('an IPv6 address', () => {
  it('is matched against the certificate, and named in brackets', async () => {
    const authority = `[::1]:${await startMock(await issue('api', root, ['::1']), '::1')}`;
    // As in Node 22.23, 24.17 and 26.5.
    vi.spyOn(tls, 'checkServerIdentity').mockReturnValue(new Error('Cert does not contain a DNS name'));
    expect(await get({ server: `https://${authority}`, ...trusting(root) })).toMatchObject({ authority });
  });

  it("is not matched by another address's certificate", async () => {
    const port = await startMock(await issue('api', root, ['::2', '127.0.0.1']), '::1');
    await expect(get({ server: `https://[::1]:${port}`, ...trusting(root) })).rejects.toThrow('does not match');
  });
});
