import { Lease, Namespace, Secret } from '@keelson/client';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { crds, declarations, Ticket } from '../test/operator.js';
import { generateManifests } from './index.js';

const generate = (changes = {}, options = {}) =>
  generateManifests({ ...declarations, ...changes }, { image: 'desk:1', crds, ...options });
const named = ({ kind, metadata }) => `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
const all = (manifests, kind) => manifests.objects.filter((object) => object.kind === kind);
const one = (manifests, kind) => all(manifests, kind)[0];
const podOf = (manifests) => one(manifests, 'Deployment').spec.template.spec;
const mounted = { webhooks: { ...declarations.webhooks, certificateDirectory: '/certs' } };
const bare = { name: 'desk', access: [], shutdownGraceMs: 1000 };

it('lists the objects in apply order, under their fixed names', () => {
  expect(generate().objects.map(named)).toEqual([
    'Namespace desk-system',
    'CustomResourceDefinition tickets.example.com',
    'ServiceAccount desk-system/desk',
    'ClusterRole desk',
    'ClusterRoleBinding desk',
    'Role default/desk',
    'RoleBinding default/desk',
    'Role desk-system/desk',
    'RoleBinding desk-system/desk',
    'ValidatingAdmissionPolicy desk.desk-system.fence.keelson.dev',
    'ValidatingAdmissionPolicyBinding desk.desk-system.fence.keelson.dev',
    'Service desk-system/desk-webhook',
    'Service desk-system/desk-conversion',
    'Deployment desk-system/desk',
    'PodDisruptionBudget desk-system/desk',
    'MutatingWebhookConfiguration desk',
    'ValidatingWebhookConfiguration desk',
  ]);
});

it('makes nothing that was not declared, and never two unelected replicas', () => {
  const manifests = generateManifests(bare, { image: 'desk:1', namespace: 'default' });
  expect(manifests.objects.map(named)).toEqual(['ServiceAccount default/desk', 'Deployment default/desk']);
  expect(one(manifests, 'Deployment').spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
});

it('refuses several replicas of leader work without election, and starts no second pod in a rollout', () => {
  const unelected = { leaderElection: undefined };
  expect(() => generate(unelected, { replicas: 2 })).toThrow("each of the 2 replicas would do the leader's work");
  expect(() => generateManifests(bare, { image: 'desk:1', replicas: 2 })).toThrow("the leader's work");
  expect(one(generate(unelected), 'Deployment').spec.strategy).toEqual({ type: 'Recreate' });
});

it('allows several replicas without election when none has leader work', () => {
  const { spec } = one(generate({ leaderElection: undefined, hasLeaderWork: false }, { replicas: 3 }), 'Deployment');
  expect(spec).toMatchObject({ replicas: 3, strategy: { type: 'RollingUpdate' } });
});

it('never starts a pod that elects by default beside an older one that may not', () => {
  const byDefault = { leaderElection: { byDefault: true } };
  expect(one(generate(byDefault), 'Deployment').spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
  expect(one(generate(byDefault, { replicas: 3 }), 'Deployment').spec.replicas).toBe(3);
});

it.for([
  [{}, ['desk']],
  [{ fence: false }, []],
])('fences an election unless told not to: %j', ([leaderElection, leases]) => {
  const bindings = all(generate({ leaderElection }), 'ValidatingAdmissionPolicyBinding');
  expect(bindings.map(({ spec }) => spec.paramRef.name)).toEqual(leases);
});

it("fences a Lease that is not named after the operator, and keeps the operator's own names", () => {
  const manifests = generate({ leaderElection: { name: '80807133.example.com', fence: true } });
  const lease = { name: '80807133.example.com', namespace: 'desk-system' };
  expect(one(manifests, 'ValidatingAdmissionPolicyBinding').spec.paramRef).toMatchObject(lease);
  const impersonated = (role) => role.rules.filter(({ verbs }) => verbs.includes('impersonate'));
  const names = (roles) => roles.flatMap(impersonated).flatMap((rule) => rule.resourceNames ?? []);
  expect(names(all(manifests, 'ClusterRole'))).toEqual(['desk-system/80807133.example.com']);
  expect(names(all(manifests, 'Role'))).toEqual(['desk']);
});

it.for([
  [{}, ['desk-system']],
  [{ namespace: 'desk-system' }, ['desk-system']],
  [{ createNamespace: false }, []],
  [{ namespace: 'kube-system' }, []],
  [{ namespace: 'shared', createNamespace: false }, []],
  [{ namespace: 'mine', createNamespace: true }, ['mine']],
])('generates only a Namespace that is its own or was asked for: %j', ([options, names]) => {
  expect(all(generate({}, options), 'Namespace').map(({ metadata }) => metadata.name)).toEqual(names);
});

it('keeps Roles for cleanup only where an object can have a finalizer', () => {
  const access = [{ resource: Ticket, verbs: ['patch'], namespaces: ['b', 'a', 'desk-system'] }];
  const guarded = (finalizer) =>
    all(generate({ access, finalizers: [{ name: 'example.com/f', ...finalizer }] }), 'ValidatingAdmissionPolicy')
      .filter(({ metadata }) => metadata.name === 'desk.desk-system.cleanup.keelson.dev')
      .map(({ spec }) => spec.matchConstraints.namespaceSelector.matchExpressions[0].values);
  expect(guarded({ resource: Ticket })).toEqual([['a', 'b']]);
  expect(guarded({ resource: Ticket, namespaces: ['b'] })).toEqual([['b']]);
  expect(guarded({ resource: Ticket, namespaces: ['desk-system'] })).toEqual([]);
  expect(guarded({ resource: Namespace })).toEqual([]);
});

it('refuses to write a file that kustomize would silently change', () => {
  expect(() => generate({}, { args: ['a\u0085b'] }).files()).toThrow(/U\+0085.*deployment.yaml/);
  expect(() => generate({}, { resources: { limits: { '<<': '1' } } }).files()).toThrow("the key '<<'");
});

it('holds the same objects in the stream and in the files that the kustomization lists', () => {
  const manifests = generate();
  const parse = (text) => parseAllDocuments(text).map((document) => document.toJS());
  const files = manifests.files();
  const [{ resources }] = parse(files.get('kustomization.yaml'));
  expect([...files.keys()]).toEqual([...resources, 'kustomization.yaml']);
  expect(resources.filter((path) => path.includes('/'))).toEqual(['crd/tickets.example.com.yaml']);
  expect(resources.flatMap((path) => parse(files.get(path)))).toStrictEqual(manifests.objects);
  expect(parse(manifests.toYaml())).toStrictEqual(manifests.objects);
});

it('gives the same text whatever the order of rights and kinds', () => {
  const reversed = generate({ access: declarations.access.toReversed() }, { crds: crds.toReversed() });
  expect(reversed.toYaml()).toBe(generate().toYaml());
});

it('shows an edit to an object in the text', () => {
  const manifests = generate();
  podOf(manifests).priorityClassName = 'urgent';
  expect(manifests.files().get('deployment.yaml')).toContain('priorityClassName: urgent');
});

it('merges rights without widening them, and drops those that a wider one covers', () => {
  const added = { apiGroups: ['example.com'], resources: ['tickets'], verbs: ['get'] };
  const access = [...declarations.access, { resource: Secret, verbs: ['delete'], names: [] }];
  const manifests = generate({ access, leaderElection: { fence: false } }, { rules: [added] });
  const rule = (group, resource, verbs, resourceNames?) => ({
    apiGroups: [group],
    resources: [resource],
    verbs,
    resourceNames,
  });
  expect(one(manifests, 'ClusterRole').rules).toEqual([
    rule('', 'namespaces', ['list']),
    rule('example.com', 'tickets', ['get', 'list', 'watch']),
    rule('example.com', 'tickets/status', ['patch']),
  ]);
  expect(all(manifests, 'Role').map(({ rules }) => rules)).toEqual([
    [rule('', 'configmaps', ['create'])],
    [
      rule('', 'secrets', ['get'], ['a', 'b']),
      rule('coordination.k8s.io', 'leases', ['create']),
      rule('coordination.k8s.io', 'leases', ['get', 'update'], ['desk']),
    ],
  ]);
});

it('follows a Lease in another namespace with the fence and the webhook exemption', () => {
  const routes = [{ ...declarations.webhooks.routes[0], resource: Lease }];
  const leaderElection = { namespace: 'locks', fence: true };
  const manifests = generate({ leaderElection, webhooks: { port: 1, routes } }, { crds: [Ticket] });
  expect(one(manifests, 'ValidatingAdmissionPolicyBinding').spec.paramRef.namespace).toBe('locks');
  expect(one(manifests, 'ClusterRole').rules.flatMap((rule) => rule.resourceNames ?? [])).toEqual(['locks/desk']);
  const [{ namespaceSelector }] = one(manifests, 'ValidatingWebhookConfiguration').webhooks;
  expect(namespaceSelector.matchExpressions[0].values).toEqual([
    'kube-system',
    'kube-node-lease',
    'desk-system',
    'locks',
  ]);
  expect(all(manifests, 'Service').map(named)).toEqual(['Service desk-system/desk-webhook']);
});

it('exempts no namespace from a webhook on a custom kind', () => {
  expect(one(generate(), 'ValidatingWebhookConfiguration').webhooks[0]).not.toHaveProperty('namespaceSelector');
});

it('routes conversion to its own Service, and nothing to pods that are not ready', () => {
  const manifests = generate();
  expect(all(manifests, 'Service').map(({ spec }) => spec.publishNotReadyAddresses)).toEqual([undefined, undefined]);
  expect(one(manifests, 'CustomResourceDefinition').spec.conversion.webhook.clientConfig).toEqual({
    service: { name: 'desk-conversion', namespace: 'desk-system', path: '/convert', port: 443 },
  });
});

it('mounts the certificate, and names its CA wherever the server calls in', () => {
  const injected = generate(mounted, { certificateSecret: 'tls', certManagerCertificate: 'serving' });
  expect(podOf(injected).volumes).toContainEqual({ name: 'certificate', secret: { secretName: 'tls' } });
  expect(podOf(injected).containers[0].volumeMounts).toContainEqual({
    name: 'certificate',
    mountPath: '/certs',
    readOnly: true,
  });
  expect(injected.toYaml().match(/inject-ca-from: desk-system\/serving/g)).toHaveLength(3);

  const caBundle = '-----BEGIN CERTIFICATE-----\n';
  expect(
    generate(mounted, { caBundle })
      .toYaml()
      .split(`caBundle: ${btoa(caBundle)}`),
  ).toHaveLength(4);
  expect(generate().toYaml()).not.toMatch(/caBundle|secretName/);
});

it('runs two replicas that outlive the shutdown budget, and asks only readiness about the cache', () => {
  const manifests = generate({ shutdownGraceMs: 60_500 });
  expect(one(manifests, 'Deployment').spec.replicas).toBe(2);
  expect(podOf(manifests).terminationGracePeriodSeconds).toBe(71);
  expect(podOf(manifests).containers[0]).toMatchObject({
    ports: [{ name: 'probes', containerPort: 8081 }, { containerPort: 8080 }, { name: 'webhook', containerPort: 9443 }],
    startupProbe: { httpGet: { path: '/healthz', port: 'probes' } },
    livenessProbe: { httpGet: { path: '/healthz', port: 'probes' } },
    readinessProbe: { httpGet: { path: '/readyz', port: 'probes' } },
  });
});

it.for([
  ['image must be', {}, { image: undefined }],
  ['unknown option "replica"', {}, { replica: 3 }],
  ['namespace must be', {}, { namespace: '../x' }],
  ["namespace 'shared' needs createNamespace", {}, { namespace: 'shared' }],
  ['leaderElection: name must be', { leaderElection: { name: 'My Lease', fence: false } }, {}],
  ['args must be an array of strings', {}, { args: [1] }],
  ['runAsUser must be', {}, { runAsUser: 0 }],
  ['rules[0]: apiGroups must be', {}, { rules: [{ resources: ['pods'], verbs: ['get'] }] }],
  [
    'rules[0]: resourceNames must be',
    {},
    { rules: [{ apiGroups: [''], resources: ['a'], resourceNames: [''], verbs: ['get'] }] },
  ],
  ['converts v1, v2 of tickets.example.com, but crds has v1', {}, { crds: [Ticket] }],
  ['but crds has none', {}, { crds: [] }],
  ['certificateSecret needs', {}, { certificateSecret: 'tls' }],
  ['not both', mounted, { caBundle: '-----BEGIN CERTIFICATE-----', certManagerCertificate: 'a' }],
  ['caBundle must hold PEM certificates, and no key', mounted, { caBundle: '-----BEGIN PRIVATE KEY-----' }],
  ['an absolute path', { webhooks: { ...mounted.webhooks, certificateDirectory: 'certs' } }, {}],
  ['name must be', { name: 'My Operator' }, {}],
  ['probesPort must be a fixed port', { probesPort: 0 }, {}],
  ['an empty name', { access: [{ resource: Secret, verbs: ['get'], namespaces: [''] }] }, {}],
  ['such as manager.declarations()', { access: undefined }, {}],
])('refuses bad input: %s', ([problem, changes, options]) => {
  expect(() => generate(changes, options)).toThrow(problem);
});
