import { ConfigMap, createClient, Lease, Namespace } from '@keelson/client';
import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll, it } from 'vitest';
import { FENCE_EXTRAS, fencePolicy } from '../src/index.js';
import { createContest, RENEWAL, rulesOf } from './contest.js';

let plane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane?.stop());

function test(name, body) {
  it.concurrent(name, async (context) => {
    await body({ ...(await createContest(plane, context)), expect: context.expect });
  });
}

const configMaps = { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'patch', 'delete'] };

/** With no right but those in the docs. */
async function createOperatorAccount({ key: { namespace, name }, candidate }, { impersonates = true } = {}) {
  const rules = [...rulesOf((await candidate('any')).elector.access()), configMaps];
  const user = await plane.createUser({ namespace, rules });
  if (!impersonates) return user;
  const verbs = ['impersonate'];
  await user.grant([{ apiGroups: [''], resources: ['serviceaccounts'], resourceNames: [user.name], verbs }], {
    namespace,
  });
  const apiGroups = ['authentication.k8s.io'];
  await user.grant([
    { apiGroups, resources: [`userextras/${FENCE_EXTRAS.lease}`], resourceNames: [`${namespace}/${name}`], verbs },
    { apiGroups, resources: [`userextras/${FENCE_EXTRAS.term}`], verbs },
  ]);
  return user;
}

/** A policy takes a moment to load, and the status tells when it has. */
async function lead(replica, expect) {
  const tenure = await replica.campaign();
  await expect.poll(() => replica.seen.details().fence).toMatch(/^enforced|fence is false/);
  return tenure;
}

/** Holds three writes of one leader in the proxy until another leads. Resolves with how the server answered them. */
async function writeAcrossTakeover({ candidate, admin, key: { namespace }, expect }, options) {
  const [a, b] = [await candidate('a', options), await candidate('b', options)];
  const first = await lead(a, expect);
  const { client } = first.term;
  await client.create(ConfigMap, { metadata: { namespace, name: 'old' } });
  const held = a.proxy.holdRequest({ path: '/configmaps' });
  const writes = Promise.allSettled([
    client.create(ConfigMap, { metadata: { namespace, name: 'created' } }),
    client.apply(ConfigMap, { metadata: { namespace, name: 'applied' } }),
    client.delete(ConfigMap, { namespace, name: 'old' }),
  ]);
  await expect.poll(() => held.hits).toBe(3);
  await first.release();
  await writes;
  const second = await lead(b, expect);
  await second.term.client.create(ConfigMap, { metadata: { namespace, name: 'new' } });
  held.release();
  const statuses = () =>
    a.proxy.requests.filter(({ path }) => path.includes('/configmaps')).map(({ status }) => status);
  await expect.poll(statuses).not.toContain(undefined);
  const { items } = await admin.list(ConfigMap, { namespace });
  return { late: statuses().slice(1).sort(), names: items.map(({ metadata }) => metadata.name) };
}

const REFUSED = { late: [403, 403, 403], names: ['new', 'old'] };

test('without the fence, writes that were on the wire land after a takeover', async (contest) => {
  await plane.apply(...fencePolicy(contest.key));
  const landed = { late: [200, 201, 201], names: ['applied', 'created', 'new'] };
  contest.expect(await writeAcrossTakeover(contest, { fence: false })).toEqual(landed);
});

test('refuses them from the administrator', async (contest) => {
  await plane.apply(...fencePolicy(contest.key));
  contest.expect(await writeAcrossTakeover(contest, { fence: true })).toEqual(REFUSED);
});

test('refuses them from a service account with the fewest rights', async (contest) => {
  await plane.apply(...fencePolicy(contest.key));
  const user = await createOperatorAccount(contest);
  contest.expect(await writeAcrossTakeover(contest, { fence: true, user })).toEqual(REFUSED);
});

test('is used unasked wherever it is installed', async (contest) => {
  await plane.apply(...fencePolicy(contest.key));
  contest.expect(await writeAcrossTakeover(contest, { fence: undefined })).toEqual(REFUSED);
});

test('unasked, leads at once where it is not installed, says so, and uses it when it arrives', async (contest) => {
  const { candidate, key, expect } = contest;
  // Its clock stands still, so it cannot be waiting for the policy.
  const a = await candidate('a', { fence: undefined, manual: true });
  const { term } = await a.campaign();
  expect([a.seen.state, a.seen.details()]).toEqual([
    'running',
    { fence: 'unfenced: the fence policy is not installed' },
  ]);
  async function carriedTerm() {
    await term.client.create(ConfigMap, { metadata: { namespace: key.namespace, generateName: 'x-' } });
    return a.proxy.requests.findLast(({ path }) => path.includes('/configmaps')).headers[
      'impersonate-extra-keelson.dev%2fterm'
    ];
  }
  expect(await carriedTerm()).toBeUndefined();
  expect(a.seen.fenced).toBe(false);
  await plane.apply(...fencePolicy(key));
  await expect.poll(() => a.clock.advance(100).then(a.seen.details)).toEqual({ fence: 'enforced' });
  expect(await carriedTerm()).toBe('0');
  expect(a.seen.fenced).toBe(true);
});

test('unasked, leads under rights that do not allow it, and is refused nothing', async (contest) => {
  const { candidate, key, expect } = contest;
  await plane.apply(...fencePolicy(key));
  const a = await candidate('a', {
    fence: undefined,
    user: await createOperatorAccount(contest, { impersonates: false }),
  });
  await (await a.campaign()).term.client.create(ConfigMap, { metadata: key });
  expect(a.seen.details().fence).toMatch(/^unfenced: .* may not impersonate serviceaccounts, /);
  expect(a.proxy.requests.filter(({ status }) => status === 403)).toEqual([]);
});

test('covers subresources and kinds without a namespace', async ({ candidate, write, key, expect }) => {
  await plane.apply(...fencePolicy(key));
  const a = await candidate('a', { fence: true });
  a.proxy.blackHole({ watch: true });
  const { term } = await lead(a, expect);
  // A renewal or a look at the fence would tell the leader, whose own guard would then refuse the write.
  await a.proxy.holdRequest({ method: 'POST', path: '/leases' }).hit;
  await a.proxy.holdRequest(RENEWAL).hit;
  await write({ holderIdentity: 'b', leaseTransitions: 1 });
  for (const subresource of [undefined, 'status']) {
    const patch = () =>
      term.client.patch(Namespace, { name: key.namespace }, {}, { subresource }).catch((error) => error);
    await expect.poll(async () => (await patch()).message).toContain('the write comes from a term that has ended');
  }
});

test('blocks nobody else, with the Lease or without it', async (contest) => {
  const { candidate, admin, write, key, expect } = contest;
  const { namespace } = key;
  await plane.apply(...fencePolicy(key));
  await write({ leaseTransitions: 5 });
  const tenure = await lead(await candidate('a', { fence: true }), expect);
  using user = createClient({ kubeconfig: (await plane.createUser({ namespace, rules: [configMaps] })).kubeconfig });
  const neighbour = await (await candidate('n', { fence: true, name: 'neighbour' })).campaign();
  const create = (client) => client.create(ConfigMap, { metadata: { namespace, generateName: 'other-' } });
  const others = () => Promise.all([admin, user, neighbour.term.client].map(create));
  await expect(others()).resolves.toHaveLength(3);

  await tenure.release();
  await admin.delete(Lease, key);
  // An old number passes once the policy has seen the Lease go.
  const writeHeaders = {
    'impersonate-user': 'old-leader',
    'impersonate-group': 'system:masters',
    'impersonate-extra-keelson.dev%2flease': `${namespace}/${key.name}`,
    'impersonate-extra-keelson.dev%2fterm': '0',
  };
  await expect.poll(() => create(admin.derive({ writeHeaders }))).toBeDefined();
  await expect(others()).resolves.toHaveLength(3);
});

test('locks nobody out when the Lease is deleted and made again', async ({ candidate, admin, write, key, expect }) => {
  await plane.apply(...fencePolicy(key));
  await write({ leaseTransitions: 5 });
  const [veteran, newcomer] = [await candidate('a', { fence: true }), await candidate('b', { fence: true })];
  const numbers = [];
  for (const replica of [veteran, veteran, newcomer]) {
    const { term, release } = await lead(replica, expect);
    await term.client.create(ConfigMap, { metadata: { namespace: key.namespace, generateName: 'term-' } });
    numbers.push(term.number);
    await admin.delete(Lease, key);
    await expect.poll(() => term.reason).toBe('deleted');
    await release();
  }
  expect(numbers).toEqual([6, 7, 0]);
});

test('leads degraded until the policy is installed', async ({ candidate, key, expect }) => {
  const a = await candidate('a', { fence: true });
  const { term } = await a.campaign();
  expect(a.seen).toMatchObject({ state: 'degraded', error: { reason: 'FenceNotEnforced' } });
  await plane.apply(...fencePolicy(key));
  await expect.poll(() => a.seen.state).toBe('running');
  expect(term.reason).toBeUndefined();
});

test('frees the Lease when it is aborted while it waits for the fence', async ({ candidate, holder, expect }) => {
  const a = await candidate('a', { fence: true, manual: true });
  const stop = new AbortController();
  const won = a.campaign(stop.signal);
  await expect.poll(holder).toBe('a');
  stop.abort(new Error('enough'));
  await expect(won).rejects.toThrow('enough');
  expect(await holder()).toBe('');
});

test('does not take the Lease if it may not impersonate itself', async (contest) => {
  const { candidate, holder, expect } = contest;
  const a = await candidate('a', { fence: true, user: await createOperatorAccount(contest, { impersonates: false }) });
  a.campaign();
  await expect.poll(() => a.seen.error?.message).toMatch(/^cannot campaign: .*impersonate/);
  expect(await holder()).toBeUndefined();
});
