// Random children, with each way in which the server merges: atomic and granular maps; atomic, keyed and set lists.
import fc from 'fast-check';
import { kindOf } from './operator.js';

const word = fc.constantFrom('x', 'y', 'z');
const small = fc.integer({ min: 1, max: 3 });
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const mapOf = (value = word) => some({ a: value, b: value, 'example.com/c': value });
const dataOf = (value) => some({ a: value, b: value, c: value });
const keyedBy = (name, item, minLength = 0) =>
  fc.uniqueArray(item, { selector: (it) => it[name], minLength, maxLength: 3 });
const metadata = some({ labels: mapOf() });
const fixed = fc.constant;

const container = some(
  {
    name: word,
    image: word,
    args: fc.array(word, { maxLength: 2 }),
    env: keyedBy('name', some({ name: word, value: word }, ['name'])),
    ports: keyedBy('containerPort', some({ containerPort: small, protocol: fixed('TCP') }, ['containerPort'])),
  },
  ['name', 'image'],
);
const toleration = some({ key: word, operator: fixed('Exists'), effect: fixed('NoSchedule') }, ['key', 'operator']);
const pod = some(
  {
    containers: keyedBy('name', container, 1),
    nodeSelector: mapOf(),
    tolerations: fc.array(toleration, { maxLength: 2 }),
  },
  ['containers'],
);
const deployment = some(
  {
    selector: fixed({ matchLabels: { app: 'a' } }),
    template: some({ metadata: fixed({ labels: { app: 'a' } }), spec: pod }, ['metadata', 'spec']),
    replicas: small,
    strategy: fc.constantFrom({ type: 'Recreate' }, { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } }),
  },
  ['selector', 'template'],
);
const port = fc.constantFrom(
  { name: 'web', port: 80 },
  { name: 'web', port: 8080 },
  { name: 'tls', port: 443, targetPort: 1 },
);
const service = some({ ports: keyedBy('name', port, 1), selector: mapOf() }, ['ports']);

export const Gadget = kindOf('Gadget');
const text = { type: 'string' };
const map = { type: 'object', additionalProperties: text };
const item = {
  type: 'object',
  required: ['name'],
  properties: { name: text, size: { type: 'integer', default: 1 }, tags: map },
};
const properties = {
  granular: map,
  atomic: { ...map, 'x-kubernetes-map-type': 'atomic' },
  keyed: { type: 'array', items: item, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] },
  whole: { type: 'array', items: item },
  set: { type: 'array', items: text, 'x-kubernetes-list-type': 'set' },
  free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
};
export const gadgetSchema = { type: 'object', properties: { spec: { type: 'object', properties } } };
const items = keyedBy('name', some({ name: word, size: small, tags: mapOf() }, ['name']));
const gadget = some({
  ...{ granular: mapOf(), atomic: mapOf(), keyed: items, whole: items },
  ...{ set: fc.uniqueArray(word), free: some({ list: items, map: mapOf(small) }) },
});

export const childOf = {
  ConfigMap: some({ metadata, data: dataOf(word) }),
  Secret: some({ metadata, data: dataOf(word.map(btoa)) }),
  Service: some({ metadata, spec: service }, ['spec']),
  Deployment: some({ metadata, spec: deployment }, ['spec']),
  Gadget: some({ metadata, spec: gadget }, ['spec']),
};
