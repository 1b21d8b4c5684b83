import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type Client,
  type Resource,
} from '@keelson/client';
import { resourceName, type WebhookDeclaration } from '@keelson/client/internal';

/** An object that tells the API server which CAs to trust for some of our routes. */
export interface BundleHolder {
  readonly resource: Resource;
  readonly name: string;
  /** Resolves with nothing when the object is missing, or calls no webhook. Rejects if it calls another namespace. */
  read(client: Client, namespace: string): Promise<HeldBundles | undefined>;
}

export interface HeldBundles {
  readonly bundles: readonly (string | undefined)[];
  /** Conditional on the version that was read. */
  write(caBundle: string): Promise<unknown>;
}

export function bundleHolders(name: string, routes: readonly WebhookDeclaration[]): BundleHolder[] {
  const has = (type: WebhookDeclaration['type']) => routes.some((route) => route.type === type);
  return [
    ...(has('validating') ? [configuration(ValidatingWebhookConfiguration, name)] : []),
    ...(has('mutating') ? [configuration(MutatingWebhookConfiguration, name)] : []),
    ...routes.flatMap((route) => (route.type === 'conversion' ? [definition(resourceName(route.versions[0]!))] : [])),
  ];
}

function configuration(resource: Resource<ValidatingWebhookConfiguration>, name: string): BundleHolder {
  return {
    resource,
    name,
    async read(client, namespace) {
      const { metadata, webhooks } = (await client.find(resource, { name })) ?? {};
      if (!metadata || !webhooks?.length) return undefined;
      for (const { clientConfig } of webhooks) checkServes(clientConfig, namespace);
      return {
        bundles: webhooks.map(({ clientConfig }) => clientConfig.caBundle),
        write(caBundle) {
          const patch = {
            metadata: { resourceVersion: metadata.resourceVersion },
            webhooks: webhooks.map((webhook) => ({ name: webhook.name, clientConfig: { caBundle } })),
          };
          return client.patch(resource, { name }, patch, { strategic: true });
        },
      };
    },
  };
}

function definition(name: string): BundleHolder {
  const resource = CustomResourceDefinition;
  return {
    resource,
    name,
    async read(client, namespace) {
      const { metadata, spec } = (await client.find(resource, { name })) ?? {};
      const clientConfig = spec?.conversion?.webhook?.clientConfig;
      if (!metadata || !clientConfig) return undefined;
      checkServes(clientConfig, namespace);
      return {
        bundles: [clientConfig.caBundle],
        write(caBundle) {
          const patch = {
            metadata: { resourceVersion: metadata.resourceVersion },
            spec: { conversion: { webhook: { clientConfig: { caBundle } } } },
          };
          return client.patch(resource, { name }, patch);
        },
      };
    },
  };
}

/** A copy of the operator in another namespace has a CA of its own, and would break the one that is being called. */
function checkServes({ service }: { readonly service?: { readonly namespace: string } }, namespace: string): void {
  if (service && service.namespace !== namespace) {
    throw new Error(`it calls a Service in "${service.namespace}", and this replica's CA is for "${namespace}"`);
  }
}
