import type { KubeObject, Resource } from '@keelson/client';
import type { MutatingHandler, Operation, ValidatingHandler } from './admission-request.js';
import type { Conversion } from './conversion.js';

export interface AdmissionOptions<Op extends Operation = Operation, Sub extends string = string> {
  /** @defaultValue ['CREATE', 'UPDATE'] */
  readonly operations?: readonly Op[];
  /** Those that it is asked about as well as the object itself, such as `status` or `scale`. @defaultValue none */
  readonly subresources?: readonly Sub[];
  /** The handler reads no cache and no state built from one, so it need not wait at the gate. @defaultValue false */
  readonly cacheFree?: boolean;
  /** What the API server does when it gets no answer. A handler that fails refuses either way. @defaultValue 'Fail' */
  readonly failurePolicy?: 'Fail' | 'Ignore';
  /** From 1 to 30. @defaultValue 10 */
  readonly timeoutSeconds?: number;
  /** `'NoneOnDryRun'` promises that the handler acts only when `dryRun` is false. @defaultValue 'None' */
  readonly sideEffects?: 'None' | 'NoneOnDryRun';
  /**
   * Whether it also sees `kube-system`, `kube-node-lease` and the operator's namespace, for a kind that a pod's start or a
   * node needs. While the operator is down, it can then stop the cluster from healing. @defaultValue false
   */
  readonly systemNamespaces?: boolean;
  /** Its name in the configuration, which denials quote. @defaultValue `<plural>.<version>.<group, or core>` */
  readonly name?: string;
  /** @defaultValue `/validate-<group with dashes>-<version>-<kind>`, or `/mutate-…` */
  readonly path?: string;
}

export interface MutationOptions<
  Op extends Operation = Operation,
  Sub extends string = string,
> extends AdmissionOptions<Op, Sub> {
  /** With `'IfNeeded'`, it is called again if a later webhook changes the object. @defaultValue 'Never' */
  readonly reinvocationPolicy?: 'Never' | 'IfNeeded';
}

/** Declares routes. All are declared before the server starts. */
export interface Webhooks {
  /**
   * Admits a request when the handler returns nothing.
   *
   * @example
   * webhooks.validate(ConfigMap, ({ object }) => (object.data?.owner ? undefined : deny('name an owner')));
   */
  validate<T extends KubeObject, Op extends Operation = 'CREATE' | 'UPDATE', Sub extends string = never>(
    resource: Resource<T>,
    handler: ValidatingHandler<T, NoInfer<Op>, NoInfer<Sub>>,
    options?: AdmissionOptions<Op, Sub>,
  ): void;

  /** The handler edits `request.object` in place, and only what it changed is patched. It may deny too. */
  mutate<T extends KubeObject, Op extends 'CREATE' | 'UPDATE' = 'CREATE' | 'UPDATE', Sub extends string = never>(
    resource: Resource<T>,
    handler: MutatingHandler<T, NoInfer<Op>, NoInfer<Sub>>,
    options?: MutationOptions<Op, Sub>,
  ): void;

  /** Converts between two versions of a kind. Call it for each further version, with the same hub. */
  convert<Hub extends KubeObject, Spoke extends KubeObject>(
    hub: Resource<Hub>,
    spoke: Resource<Spoke>,
    conversion: NoInfer<Conversion<Hub, Spoke>>,
  ): void;
}
