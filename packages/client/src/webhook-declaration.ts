import type { Resource } from './resource.js';

export type WebhookDeclaration =
  | {
      readonly type: 'validating' | 'mutating';
      /** The webhook's name in its configuration, which is a DNS name. */
      readonly name: string;
      readonly path: string;
      readonly resource: Resource;
      readonly operations: readonly ('CREATE' | 'UPDATE' | 'DELETE')[];
      /** Those that it is asked about as well, such as `status` or `scale`. */
      readonly subresources?: readonly string[];
      readonly reinvocationPolicy?: 'Never' | 'IfNeeded';
      readonly failurePolicy: 'Fail' | 'Ignore';
      readonly sideEffects: 'None' | 'NoneOnDryRun';
      readonly timeoutSeconds: number;
      /** Whether it must see the namespaces that a webhook on its kind would otherwise skip. */
      readonly systemNamespaces?: boolean;
    }
  | { readonly type: 'conversion'; readonly path: string; readonly versions: readonly Resource[] };
