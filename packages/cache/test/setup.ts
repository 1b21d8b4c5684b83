import { ConfigMap, createClient, defineResource } from '@keelson/client';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';
import { createCache } from '../src/index.js';

/** `others` writes past every cache and proxy, as another process would. */
export let plane, others;

export function useControlPlane(options) {
  beforeAll(async () => {
    plane = await startControlPlane(options);
    others = createClient({ kubeconfig: plane.kubeconfig });
  });
  afterAll(() => {
    others?.close();
    return plane?.stop();
  });
}

export function customKind(kind, { versions = ['v1'], spec } = {}) {
  const [group, plural] = ['example.com', `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const subresources = { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } };
  const served = versions.map((name, at) => ({ name, served: true, storage: at === 0, schema, subresources }));
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions: served },
  };
  return [crd, ...versions.map((version) => defineResource({ group, version, kind, plural, spec }))];
}

export const [widgetCrd, Widget, WidgetV2] = customKind('Widget', { versions: ['v1', 'v2'] });

/** A cache behind a fault proxy, with a namespace of its own, for the length of one test. */
export async function setUp({ onTestFinished }, { user, http2, namespace, ...options } = {}) {
  namespace ??= await plane.createNamespace();
  const proxy = await startFaultProxy(plane, { user, http2 });
  const client = createClient({ kubeconfig: proxy.kubeconfig });
  const { status, stateOf, history } = recordStatus();
  const clock = createSkippingClock();
  const logged = [];
  const note = (...line) => void logged.push(line);
  const log = { debug: note, info: note, warn: note, error: note, child: () => log };
  const cache = createCache({ client, telemetry: { status, clock, log }, ...options });
  onTestFinished(async () => {
    await cache.stop();
    client.close();
    await proxy.stop();
  });
  const key = (name) => ({ namespace, name });
  const draft = (name, value = '1', metadata = {}) => ({ metadata: { ...key(name), ...metadata }, data: { value } });
  return {
    ...{ namespace, proxy, client, cache, clock, stateOf, history, logged, key, draft },
    inform: (given, resource = ConfigMap) => cache.informer(resource, { namespaces: [namespace], ...given }),
    put: (...fields) => others.apply(ConfigMap, draft(...fields), { force: true }),
    remove: (name) => others.delete(ConfigMap, key(name)),
    lists: () => proxy.requests.filter(isList),
    openWatches: () => proxy.requests.filter(({ watch, open }) => watch && open),
  };
}

export const isList = ({ method, watch, path }) =>
  method === 'GET' && !watch && /\/namespaces\/[^/]+\/\w+(\?|$)/.test(path);
export const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
export const contents = (objects) =>
  Object.fromEntries(objects.map(({ metadata, data }) => [metadata.name, data?.value]));
export const forEver = () => new AbortController().signal;

export function record(informer, options) {
  const events = [];
  informer.subscribe(({ type, object }) => void events.push(`${type} ${object.metadata.name}`), options);
  return events;
}

function recordStatus() {
  const components = new Map();
  const history = [];
  const component = ({ name, critical, details }) => {
    components.set(name, { state: 'pending', critical, details });
    const set = ({ state, error }) => {
      components.set(name, { state, reason: error?.reason, message: error?.message, critical, details });
      if (history.at(-1) !== state) history.push(state);
    };
    return { set, remove: () => components.delete(name) };
  };
  const stateOf = ({ name }) => components.get(name) && { ...components.get(name), ...components.get(name).details() };
  return { status: { component, has: (name) => components.has(name) }, stateOf, history };
}

/** Real time, which a test can also move forward. */
function createSkippingClock() {
  const timers = new Set();
  let skipped = 0;
  const now = () => performance.now() + skipped;
  return {
    now,
    timers,
    setTimer(delayMs, callback) {
      const dueAt = now() + delayMs;
      let timeout;
      const cancel = () => void (clearTimeout(timeout), timers.delete(arm));
      const arm = () => {
        clearTimeout(timeout);
        timeout = setTimeout(() => (cancel(), callback()), Math.max(0, dueAt - now()));
      };
      timers.add(arm);
      arm();
      return cancel;
    },
    skip(ms) {
      skipped += ms;
      timers.forEach((arm) => arm());
    },
  };
}
