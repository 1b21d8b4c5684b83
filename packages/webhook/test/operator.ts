import { createClient, defineResource } from '@keelson/client';
import { createWebhookServer } from '../src/index.js';
import { createRecorder } from './recorder.js';

const ADMISSION = 'admissionregistration.k8s.io/v1';

/** One operator on a shared control plane: a kind in three versions, and replicas that have only `access()`. */
export async function createOperator(plane, { onTestFinished }, declare) {
  const namespace = await plane.createNamespace('hooks');
  const name = namespace;
  const group = `${name}.example.com`;
  const [V1, V2, V3] = ['v1', 'v2', 'v3'].map((version) =>
    defineResource({ group, version, kind: 'Widget', plural: 'widgets' }),
  );
  const user = await plane.createUser({ namespace });
  let granted;

  function grant(access) {
    const rulesOf = (own) =>
      access
        .filter(({ namespaces }) => (namespaces !== undefined) === own)
        .map(({ resource, verbs, names }) => ({
          apiGroups: [resource.group],
          resources: [resource.plural],
          resourceNames: names,
          verbs,
        }));
    return user.grant(rulesOf(true), { namespace }).then(() => user.grant(rulesOf(false)));
  }

  async function replica({ certificates = {}, rights = (access) => access, kubeconfig = user.kubeconfig } = {}) {
    const recorder = createRecorder();
    const { telemetry } = recorder;
    const client = createClient({ kubeconfig, telemetry });
    const server = createWebhookServer({
      name,
      host: '127.0.0.1',
      port: 0,
      client,
      certificates: { namespace, pollIntervalMs: 200, ...certificates },
      telemetry,
    });
    onTestFinished(() => server.stop().finally(client.close));
    declare(server, { V1, V2, V3 });
    await (granted ??= grant(rights(server.access())));
    return { ...recorder, server };
  }

  /** As generated manifests would be, with no CA, but with URLs in place of Services. Every server is called. */
  function manifests(...servers) {
    const routes = servers.flatMap((server, index) =>
      server.routes().map((route) => ({
        ...route,
        name: `r${index}.${route.name}`,
        clientConfig: { url: `https://127.0.0.1:${server.port}${route.path}` },
      })),
    );
    const clientConfig = routes.find(({ type }) => type === 'conversion')?.clientConfig;
    const crd = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `widgets.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [V1, V2, V3].map(({ version }) => ({
          name: version,
          served: true,
          storage: version === 'v1',
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        })),
        conversion: clientConfig && {
          strategy: 'Webhook',
          webhook: { conversionReviewVersions: ['v1'], clientConfig },
        },
      },
    };
    const configuration = (kind, type) => ({
      apiVersion: ADMISSION,
      kind,
      metadata: { name },
      webhooks: routes
        .filter((route) => route.type === type)
        .map(({ name, clientConfig, operations, failurePolicy, sideEffects, timeoutSeconds }) => ({
          ...{ name, clientConfig, failurePolicy, sideEffects, timeoutSeconds },
          admissionReviewVersions: ['v1'],
          rules: [{ apiGroups: [group], apiVersions: ['v1'], resources: ['widgets'], operations }],
        })),
    });
    return [
      crd,
      configuration('ValidatingWebhookConfiguration', 'validating'),
      configuration('MutatingWebhookConfiguration', 'mutating'),
    ];
  }

  const widgets = (version = 'v1') => `/apis/${group}/${version}/namespaces/${namespace}/widgets`;
  const widget = (fields = {}) => ({
    apiVersion: V1.apiVersion,
    kind: 'Widget',
    metadata: { generateName: 'w-', namespace },
    spec: {},
    ...fields,
  });
  return {
    ...{ name, namespace, user, replica, grant, manifests, widgets, widget },
    secret: `/api/v1/namespaces/${namespace}/secrets/${name}-webhook-certificates`,
    validating: `/apis/${ADMISSION}/validatingwebhookconfigurations/${name}`,
    create: (fields = {}, query = '') => plane.request('POST', widgets() + query, widget(fields)),
    /** Resolves with the refusal's message, or with `admitted`. It stores nothing. */
    attempt: (spec = {}) =>
      plane.request('POST', `${widgets()}?dryRun=All`, widget({ spec })).then(
        () => 'admitted',
        (error) => error.message,
      ),
  };
}
