// Each of these leaves its API server in a state that would spoil other tests, so each has its own.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ConfigMap, Lease } from '@keelson/client';
import { startControlPlane } from '@keelson/testing';
import { it } from 'vitest';
import { fencePolicy } from '../src/index.js';
import { createContest } from './contest.js';

async function contestOn(context, options?) {
  const plane = await startControlPlane(options);
  context.onTestFinished(() => plane.stop());
  return { plane, ...(await createContest(plane, context)) };
}

it.for(['before', 'after'])(
  'locks nobody out when it is installed anew %s the next leader starts',
  async (when, context) => {
    const { expect } = context;
    const { plane, key, admin, candidate, write } = await contestOn(context);
    const policy = fencePolicy(key);
    await plane.apply(...policy);
    await write({ leaseTransitions: 3 });
    const old = await candidate('old', { fence: true });
    const oldTenure = await old.campaign();
    await expect.poll(() => old.seen.state).toBe('running');

    // The server's copy of the Lease freezes as it unloads the policy.
    for (const { kind, metadata } of policy) await plane.kubectl(['delete', kind, metadata.name]);
    await expect.poll(() => old.seen.error?.reason).toBe('FenceNotEnforced');
    await oldTenure.release();
    await admin.delete(Lease, key);

    const fresh = await candidate('new', { fence: true });
    let tenure = when === 'after' && (await fresh.campaign());
    await plane.apply(...policy);
    if (tenure) {
      await expect.poll(() => tenure.term.reason).toBe('usurped');
      await tenure.release();
    } else {
      const writeHeaders = old.proxy.requests.findLast(({ path }) => path.includes('dryRun')).headers;
      const impersonation = Object.entries(writeHeaders).filter(([name]) => name.startsWith('impersonate-extra'));
      const asTermZero = {
        ...Object.fromEntries(impersonation),
        ...{
          'impersonate-user': 'x',
          'impersonate-group': 'system:masters',
          'impersonate-extra-keelson.dev%2fterm': '0',
        },
      };
      const attempt = () =>
        admin.derive({ writeHeaders: asTermZero }).create(ConfigMap, { metadata: key }, { dryRun: true });
      await expect.poll(() => attempt().catch(({ code }) => code)).toBe(403);
    }
    tenure = await fresh.campaign();
    await tenure.term.client.create(ConfigMap, { metadata: key });
    expect(tenure.term.number).toBe(5);
    expect(fresh.seen).toMatchObject({
      state: 'degraded',
      error: { message: expect.stringContaining('until it restarts') },
    });
  },
);

it('does not bid where impersonation would cost it its rights, unless it may lead unfenced', async (context) => {
  const { expect, onTestFinished } = context;
  // As on EKS, this authorizer goes by what the token carried, which impersonation drops.
  const authorizer = createServer(async (request, response) => {
    const review = await json(request);
    const allowed = review.spec.user.startsWith('system:serviceaccount:') && Boolean(review.spec.uid);
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, status: { allowed } }));
  });
  await new Promise((resolve) => authorizer.listen(0, '127.0.0.1', resolve));
  const directory = await mkdtemp(join(tmpdir(), 'authorizer-'));
  onTestFinished(() => rm(directory, { recursive: true }).then(() => void authorizer.close()));
  const config = join(directory, 'config');
  const clusters = [{ name: 'it', cluster: { server: `http://127.0.0.1:${authorizer.address().port}` } }];
  const contexts = [{ name: 'it', context: { cluster: 'it' } }];
  await writeFile(
    config,
    JSON.stringify({ apiVersion: 'v1', kind: 'Config', clusters, contexts, 'current-context': 'it' }),
  );
  const apiServerFlags = [
    '--authorization-mode=RBAC,Webhook',
    `--authorization-webhook-config-file=${config}`,
    '--authorization-webhook-version=v1',
  ];
  const { plane, key, candidate, holder } = await contestOn(context, { apiServerFlags });
  await plane.apply(...fencePolicy(key));
  const options = {
    user: await plane.createUser({ namespace: key.namespace }),
    access: () => [{ resource: ConfigMap, verbs: ['create'] }],
  };

  const demanding = await candidate('a', { ...options, fence: true });
  demanding.campaign();
  await expect
    .poll(() => demanding.seen.error?.message)
    .toMatch(/^cannot campaign: .* loses its right to .*create configmaps/);
  expect(await holder()).toBeUndefined();

  const unasked = await candidate('b', { ...options, fence: undefined });
  await (await unasked.campaign()).term.client.create(ConfigMap, { metadata: key });
  expect(unasked.seen.details().fence).toMatch(/^unfenced: .* loses its right/);
});
