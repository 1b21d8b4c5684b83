import { createCache } from '@keelson/cache';
import { ConfigMap, createClient, defineResource, KubeEvent } from '@keelson/client';
import { createGroup, createService } from '@keelson/lifecycle';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';
import { createController, createEventRecorder } from '../src/index.js';
import { createRecorder } from './recorder.js';

export const kindOf = (kind: string, more?) =>
  defineResource({ group: 'example.com', version: 'v1', kind, plural: `${kind.toLowerCase()}s`, ...more });

export const Widget = kindOf('Widget');
export const Region = kindOf('Region', { scope: 'Cluster' });
/** Its CRD has no status subresource. */
export const Plain = kindOf('Plain');

export function crdOf(resource, schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }) {
  const { group, kind, plural, scope } = resource;
  const subresources = resource === Plain ? {} : { status: {} };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      ...{ group, scope, names: { kind, plural } },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: schema }, subresources }],
    },
  };
}

let plane;

export function useCluster(options?) {
  const crds = [Widget, Region, Plain].map((kind) => crdOf(kind));
  beforeAll(async () => void (plane = await startControlPlane({ ...options, crds })));
  afterAll(() => plane?.stop());
}

export const useCrds = (...crds) => beforeAll(() => plane.installCrds(...crds));

/** Gives a test a namespace on the file's control plane, and a proxy of its own. */
export async function cluster({ expect, onTestFinished }, { rules } = {}) {
  const namespace = await plane.createNamespace();
  const proxy = await startFaultProxy(plane, { user: rules && (await plane.createUser({ rules })) });
  const admin = createClient({ kubeconfig: plane.kubeconfig });
  const stops = [];
  onTestFinished(async () => {
    proxy.clear();
    await Promise.all(stops.map((stop) => stop()));
    admin.close();
    await proxy.stop();
  });
  const key = (name = 'a') => ({ namespace, name });
  let marks = 0;

  /** Runs one controller through the proxy, with no manager. */
  async function start(options, resource = Widget) {
    const recorded = createRecorder();
    const { telemetry } = recorded;
    const client = createClient({ kubeconfig: proxy.kubeconfig, telemetry });
    const cache = createCache({ client, telemetry });
    const recorder = createEventRecorder({ client, name: 'shop', telemetry });
    const passes = [];
    /** The controller's own, and then those of `owns` and `watches`. */
    const informers = [];
    const informer = (...declaration) => informers[informers.push(cache.informer(...declaration)) - 1];
    const controller = createController(
      resource,
      {
        ...(resource.scope === 'Namespaced' && { namespaces: [namespace] }),
        ...options,
        filter: (object, previous) => object.metadata.name !== 'marker' && (options.filter?.(object, previous) ?? true),
        reconcile(object, context) {
          if (object.metadata.name === 'marker') return undefined;
          passes.push(object);
          return options.reconcile?.(object, context);
        },
      },
      { cache: { informer }, operator: 'shop', recorder, telemetry },
    );
    const group = createGroup({ telemetry });
    group.add(controller);
    const service = createService({
      name: 'shop',
      start: (scope) => cache.start(scope).then(() => group.start(scope, { client })),
      stop: () => group.stop().then(cache.stop).then(recorder.stop).then(client.close),
    });
    stops.push(service.stop);
    await service.start();

    let heardMark;
    informers[0].subscribe(({ object }) => void (heardMark = object.spec?.mark ?? heardMark));
    const idle = () =>
      expect.poll(() => controller.details(), { interval: 5 }).toMatchObject({ queueDepth: 0, active: [] });

    /** Resolves when the controller has heard of every write to its kind so far, and has nothing left to do. */
    async function settle() {
      for (let before; before !== passes.length;) {
        await idle();
        before = passes.length;
        const metadata = { ...key('marker'), labels: options.labelSelector };
        const { spec } = await admin.apply(resource, { metadata, spec: { mark: ++marks } });
        await expect.poll(() => heardMark, { interval: 5 }).toBe(spec.mark);
        await idle();
      }
    }

    /** One more pass over an object. */
    async function again(name = 'a') {
      controller.trigger(key(name));
      await settle();
    }

    return { ...recorded, controller, cache, informers, passes, idle, settle, again, stop: service.stop };
  }

  return {
    ...{ plane, namespace, proxy, admin, key, start },
    create: (name = 'a', spec = {}, metadata = {}) =>
      admin.create(Widget, { metadata: { ...key(name), ...metadata }, spec }),
    read: (resource = Widget, name = 'a') => admin.find(resource, key(name)),
    edit: (patch, name = 'a') => admin.patch(Widget, key(name), patch),
    /** The namespace's Events, as `Warning Reason: note`. */
    events: async () =>
      (await admin.list(KubeEvent, { namespace })).items.map(({ type, reason, note }) => `${type} ${reason}: ${note}`),
    /** The controller's writes so far, but for Events, as `PATCH widgets/a/status`. */
    writes: () =>
      proxy.requests
        .filter(({ method, path }) => method !== 'GET' && !path.includes('/events'))
        .map(({ method, path }) => `${method} ${path.split('?')[0].split(`${namespace}/`).at(-1)}`),
  };
}

/** A controller that applies the ConfigMap in each Widget's spec. */
export const copying = (options = {}, applyOptions?) => ({
  owns: [ConfigMap],
  reconcile: async ({ spec }, { apply }) => void (await apply(ConfigMap, spec, applyOptions)),
  ...options,
});

/** For `expect.poll`: why each failing key fails. */
export const failures = (run) => () => run.controller.details().failing.map(({ message }) => message);
