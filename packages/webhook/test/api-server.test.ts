import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { deny } from '../src/index.js';
import { servedCertificate } from './caller.js';
import { createOperator } from './operator.js';

let plane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane?.stop());

const decode = (base64) => Buffer.from(base64, 'base64').toString();
/** Shows that the API server calls a route, which it begins to do a moment after the configuration is stored. */
const probed = ({ object }) => (object?.spec.probe ? deny('probed') : undefined);
const untilCalled = ({ expect }, operator) => expect.poll(() => operator.attempt({ probe: true })).toContain('probed');

async function running(context, declare, { isOpen = true } = {}) {
  const operator = await createOperator(plane, context, declare);
  const replica = await operator.replica();
  await replica.server.start();
  if (isOpen) replica.server.open();
  await plane.apply(...operator.manifests(replica.server));
  return { ...operator, ...replica };
}

describe.concurrent('admission', () => {
  it('gives the handler each operation, and the requester its denial and warnings', async (context) => {
    const { expect } = context;
    const seen = [];
    const operator = await running(context, (server, { V1 }) => {
      const handler = (request, { warn }) => {
        if (request.name === 'a') seen.push(request);
        warn('size is "old"\nnews');
        return request.operation === 'DELETE' ? deny('still in use', { code: 409 }) : probed(request);
      };
      server.validate(V1, handler, { operations: ['CREATE', 'UPDATE', 'DELETE'] });
    });
    await untilCalled(context, operator);
    await expect(operator.create({ spec: { probe: true } })).rejects.toMatchObject({ code: 403 });

    const input = JSON.stringify(operator.widget({ metadata: { name: 'a' }, spec: { size: 1 } }));
    const strict = plane.kubectl(['create', '--raw', operator.widgets(), '--warnings-as-errors', '-f-'], { input });
    await expect(strict).rejects.toThrow('Warning: size is "old" news');
    await plane.request('PATCH', `${operator.widgets()}/a?dryRun=All`, { spec: { size: 2 } });
    await expect(plane.request('DELETE', `${operator.widgets()}/a`)).rejects.toMatchObject({
      code: 409,
      message: expect.stringContaining('still in use'),
    });
    const { namespace } = operator;
    expect(seen).toMatchObject([
      { operation: 'CREATE', namespace, dryRun: false, oldObject: undefined, object: { spec: { size: 1 } } },
      { operation: 'UPDATE', dryRun: true, oldObject: { spec: { size: 1 } }, object: { spec: { size: 2 } } },
      { operation: 'DELETE', object: undefined, userInfo: { groups: expect.arrayContaining(['system:masters']) } },
    ]);
  });

  it('does not admit when the handler throws, even under failurePolicy Ignore', async (context) => {
    const operator = await running(context, (server, { V1 }) => {
      server.validate(V1, () => Promise.reject(new Error('broken')), { failurePolicy: 'Ignore' });
    });
    await context.expect.poll(operator.attempt).toContain('denied the request: the handler failed: broken');
  });

  it('changes only what the handler changed, whatever else the object holds', async (context) => {
    const operator = await running(context, (server, { V1 }) => {
      server.mutate(V1, (request) => {
        const { spec, metadata } = request.object;
        spec.size ??= 3;
        spec.queue?.shift();
        spec.dropped = undefined;
        metadata.labels = { ...metadata.labels, 'example.com/a': 'b' };
        return probed(request);
      });
    });
    await untilCalled(context, operator);
    const unknown = '"extra":{"a/b~":[null,{}],"id":9223372036854775807}';
    const spec = `{"dropped":1,${unknown},"queue":[9007199254740992,9007199254740993,{"n":-9007199254740995}]}`;
    const input = JSON.stringify(operator.widget({ spec: '@' })).replace('"@"', spec);
    const stored = await plane.kubectl(['create', '--raw', operator.widgets(), '-f-'], { input });
    context.expect(stored).toContain(`"spec":{${unknown},"queue":[9007199254740993,{"n":-9007199254740995}],"size":3}`);
    context.expect(JSON.parse(stored).metadata.labels).toEqual({ 'example.com/a': 'b' });
  });

  it('answers a cache-free route at once, and fails the others clearly until the gate opens', async (context) => {
    const { expect } = context;
    let decided = 0;
    const declare = (server, { V1 }) => {
      server.mutate(V1, probed, { cacheFree: true });
      server.validate(V1, () => void decided++, { timeoutSeconds: 4 });
    };
    const operator = await running(context, declare, { isOpen: false });
    await untilCalled(context, operator);
    await expect.poll(operator.attempt).toContain('denied the request: the webhook is not ready to decide');
    expect(decided).toBe(0);

    const waiting = operator.attempt();
    await expect.poll(() => operator.metric(`requests_in_flight{${operator.server.routes()[1].path}}`)).toBe(1);
    operator.server.open();
    expect(await waiting).toBe('admitted');
  });
});

describe.concurrent('conversion', () => {
  it('goes through the hub with the gate shut, and keeps what it does not touch', async (context) => {
    const { expect } = context;
    const declare = (server, { V1, V2, V3 }) => {
      server.convert(V2, V1, {
        toHub: ({ spec: { size, ...rest } }) => ({ spec: { ...rest, replicas: size } }),
        fromHub: ({ spec: { replicas, ...rest } }) => ({ spec: { ...rest, size: replicas } }),
      });
      server.convert(V2, V3, {
        toHub: ({ spec }) => ({ spec: spec.scale }),
        async fromHub({ spec }) {
          if (spec.broken) throw new Error('it has no scale');
          return { spec: { scale: spec }, metadata: { labels: { via: 'hub' } } };
        },
      });
    };
    const operator = await running(context, declare, { isOpen: false });
    const get = (version, name) => plane.kubectl(['get', '--raw', `${operator.widgets(version)}/${name}`]);
    const object = operator.widget({ metadata: { name: 'a' }, spec: { size: '@', id: '#' }, status: { ready: true } });
    const input = JSON.stringify(object).replace('"@"', '9007199254740993').replace('"#"', '9007199254740992');
    // Not kubectl, which cannot repeat a create that meets the CA's arrival in the CRD.
    await plane.request('POST', operator.widgets(), input);

    await expect.poll(() => get('v2', 'a')).toContain('"spec":{"id":9007199254740992,"replicas":9007199254740993}');
    const far = await get('v3', 'a');
    expect(far).toContain('"spec":{"scale":{"id":9007199254740992,"replicas":9007199254740993}}');
    expect(JSON.parse(far)).toMatchObject({ metadata: { name: 'a', labels: { via: 'hub' } }, status: { ready: true } });

    await plane.request('PATCH', `${operator.widgets('v3')}/a`, { spec: { scale: { replicas: 5 } } });
    expect(await get('v1', 'a')).toContain('"spec":{"id":9007199254740992,"size":5}');

    await operator.create({ metadata: { name: 'b' }, spec: { broken: true } });
    await expect(get('v3', 'b')).rejects.toThrow(/cannot convert Widget .+\/b to .+\/v3: it has no scale/);
  });
});

describe.concurrent('self-managed certificates', () => {
  const validating = (server, { V1 }) => server.validate(V1, probed, { cacheFree: true });
  const bundleOf = async (operator) => decode((await plane.request('GET', operator.secret)).data['ca.crt']);

  it('are agreed on by replicas that race, and cover the Services', async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, validating);
    const replicas = await Promise.all([1, 2, 3].map(() => operator.replica({ certificates: { hosts: ['::1'] } })));
    await Promise.all(replicas.map(({ server }) => server.start()));

    const { data } = await plane.request('GET', operator.secret);
    expect(Object.keys(data)).toEqual(['ca.crt', 'issuer.crt', 'issuer.key']);
    expect(data['ca.crt']).toBe(data['issuer.crt']);
    const { name, namespace } = operator;
    for (const { server, logged } of replicas) {
      const served = await servedCertificate(server.port, decode(data['ca.crt']), `${name}-webhook.${namespace}.svc`);
      expect(served.checkHost(`${name}-conversion.${namespace}.svc`)).toBeDefined();
      expect(served.checkIP('::1')).toBeDefined();
      expect(logged()).not.toContain(decode(data['issuer.key']).split('\n')[1]);
      expect(logged()).not.toContain(data['issuer.key'].slice(40, 100));
    }
  });

  it('rotate without a failed request on any replica, even one that misses the rotation', async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, validating);
    const hour = 3_600_000;
    const follower = await operator.replica({ certificates: { validityMs: hour } });
    const sleeper = await operator.replica({ certificates: { pollIntervalMs: hour / 50, validityMs: hour } });
    await follower.server.start();
    const first = await bundleOf(operator);
    await plane.apply(...operator.manifests(follower.server));
    await sleeper.server.start();
    await plane.apply(...operator.manifests(follower.server, sleeper.server));
    const calls = ({ metric, server }) => metric(`requests_total{${server.routes()[0].path},200}`);
    await expect.poll(async () => (await operator.attempt()) === 'admitted' && calls(sleeper) > 0).toBe(true);

    // With an hour left, the CA is due for a replica that issues for a day.
    const renewer = await operator.replica({ certificates: { validityMs: 24 * hour } });
    await renewer.server.start();
    const outcomes = new Set();
    const renewed = async () => {
      outcomes.add(await operator.attempt());
      // The API server keeps its connections, so new ones are made here, trusting what it trusts.
      const { webhooks } = await plane.request('GET', operator.validating);
      const ca = decode(webhooks[0].clientConfig.caBundle);
      const served = [follower, renewer, sleeper].map(({ server }) => servedCertificate(server.port, ca));
      return (await Promise.all(served)).map(({ validTo }) => Date.parse(validTo) > Date.now() + 2 * hour);
    };
    await expect.poll(() => renewed().catch((error) => void outcomes.add(error))).toEqual([true, true, false]);
    await renewed();
    expect([...outcomes]).toEqual(['admitted']);
    expect(await bundleOf(operator)).toContain(first);
  });

  it('wait with the new CA while a configuration cannot be patched, and say why', async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, validating);
    const rights = (access) => access.map((each) => (each.namespaces ? each : { ...each, verbs: ['get'] }));
    const issuer = await operator.replica({ rights, certificates: { validityMs: 3_600_000 } });
    await issuer.server.start();
    await plane.apply(...operator.manifests(issuer.server));
    await issuer.server.stop();
    const first = await bundleOf(operator);

    const proxy = await startFaultProxy(plane, { user: operator.user });
    context.onTestFinished(() => proxy.stop());
    const { server, state, trouble } = await operator.replica({
      certificates: { pollIntervalMs: 20 },
      kubeconfig: proxy.kubeconfig,
    });
    await server.start();
    server.open();
    expect([state(), trouble()]).toEqual(['degraded', expect.stringMatching(/ValidatingWebhookConfiguration.+patch/)]);
    await expect.poll(() => proxy.requests.filter(({ method }) => method === 'PATCH').length).toBeGreaterThan(20);
    await servedCertificate(server.port, first);

    await operator.grant(server.access());
    await expect.poll(state).toBe('running');
    await expect.poll(() => servedCertificate(server.port, first).then(String, () => 'renewed')).toBe('renewed');
  });

  it('reach a configuration that is created late or replaced, and outlive the Secret', async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, validating);
    const { server, state, trouble } = await operator.replica();
    await server.start();
    server.open();
    expect([state(), trouble()]).toEqual(['degraded', expect.stringContaining('is missing')]);
    const [crd, configuration] = operator.manifests(server);
    await plane.apply(crd, configuration);
    await untilCalled(context, operator);
    await expect.poll(state).toBe('running');

    const { data } = await plane.request('GET', operator.secret);
    await plane.kubectl(['replace', '-f-'], { input: JSON.stringify(configuration) });
    const held = async () => (await plane.request('GET', operator.validating)).webhooks[0].clientConfig.caBundle;
    await expect.poll(held).toBe(data['ca.crt']);

    await plane.request('DELETE', operator.secret);
    await expect.poll(async () => (await plane.request('GET', operator.secret)).data).toEqual(data);
    await plane.request('PATCH', operator.secret, { data: { 'issuer.key': 'AAAA' } });
    await expect.poll(async () => (await plane.request('GET', operator.secret)).data).toEqual(data);
  });

  it("never replace the bundle for another namespace's Service", async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, (server, { V1 }) => server.validate(V1, probed));
    const laptop = await operator.replica();
    const [, configuration] = operator.manifests(laptop.server);
    const deployed = { service: { namespace: 'deployed', name: 'webhook', port: 443 }, caBundle: btoa('theirs') };
    configuration.webhooks[0].clientConfig = deployed;
    await plane.apply(configuration);
    await laptop.server.start();
    expect(laptop.logged()).toContain('it calls a Service in');
    expect((await plane.request('GET', operator.validating)).webhooks[0].clientConfig).toEqual(deployed);
  });

  it('wait out an outage at start, and do not hold up a stop during one', async (context) => {
    const { expect } = context;
    const operator = await createOperator(plane, context, validating);
    const proxy = await startFaultProxy(plane, { user: operator.user });
    context.onTestFinished(() => proxy.stop());
    const { server, state, trouble } = await operator.replica({ kubeconfig: proxy.kubeconfig });
    proxy.inject({}, { status: 503 });
    const started = server.start();
    await expect.poll(state).toBe('retrying');
    expect(trouble()).toContain('cannot keep the webhook certificates');
    proxy.clear();
    await started;
    await servedCertificate(server.port, await bundleOf(operator));

    proxy.blackHole({});
    const before = proxy.requests.length;
    await expect.poll(() => proxy.requests.length).toBeGreaterThan(before);
    await server.stop();
    expect(state()).toBe('stopped');
  });

  it('fail the start, naming the Secret, without the right to it', async (context) => {
    const operator = await createOperator(plane, context, validating);
    const { server, state } = await operator.replica({
      rights: (access) => access.map((each) => ({ ...each, names: ['other'] })),
    });
    await context.expect(server.start()).rejects.toThrow(/^cannot keep .+ Secret .+-webhook-certificates: .*get/);
    context.expect(state()).toBe('failed');
  });
});
