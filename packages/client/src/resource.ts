import { checkOptions, option } from '@keelson/lifecycle/internal';
import { findConversion } from './conversions.js';
import type { Condition, KubeObject, ObjectKey } from './object.js';
import { SchemaError } from './schema-error.js';

/** The part of the Standard Schema interface that Keelson reads. A zod schema is one. */
export interface Schema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult | Promise<SchemaResult>;
    readonly types?: { readonly output: Output } | undefined;
  };
}

export interface SchemaResult {
  readonly value?: unknown;
  readonly issues?:
    | readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined;
      }[]
    | undefined;
}

export interface PrinterColumn {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  readonly jsonPath: string;
  readonly description?: string;
  /** Above 0, the column shows only with `-o wide`. */
  readonly priority?: number;
}

/** A CEL rule for the API server to enforce. */
export interface ValidationRule {
  /** The field that is `self` in the rule, such as `spec.cidr`. @defaultValue the whole object */
  readonly path?: string;
  readonly rule: string;
  readonly message?: string;
}

export interface ResourceDefinition<Spec = unknown, Status = unknown> {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  /** @defaultValue 'Namespaced' */
  readonly scope?: 'Namespaced' | 'Cluster';
  /** Types the objects and shapes the CRD. An object whose spec does not pass is invalid, and is not reconciled. */
  readonly spec?: Schema<Spec>;
  /** `conditions` need not be listed: every status has them. */
  readonly status?: Schema<Status>;
  readonly shortNames?: readonly string[];
  readonly printerColumns?: readonly PrinterColumn[];
  readonly validations?: readonly ValidationRule[];
  /** Groups such as `all`, by which `kubectl get` can list it. */
  readonly categories?: readonly string[];
  /** Makes `kubectl scale` and autoscalers work. The paths are such as `.spec.replicas`; an autoscaler needs the last. */
  readonly scale?: {
    readonly specReplicasPath: string;
    readonly statusReplicasPath: string;
    readonly labelSelectorPath?: string;
  };
  /** Fields that a field selector can name, such as `.spec.host`. */
  readonly selectableFields?: readonly (string | { readonly jsonPath: string })[];
  /** Makes the server warn whoever uses this version, with these words if they are given. @defaultValue false */
  readonly deprecated?: boolean | string;
  /** With `false`, the version stays in the CRD, for objects that are stored in it, but cannot be used. @defaultValue true */
  readonly served?: boolean;
  /** Of a kind that is defined in several versions, marks the one that is stored. */
  readonly storage?: boolean;
}

declare const objectType: unique symbol;

/** One version of one kind: where the server keeps it, and the type of its objects. */
export interface Resource<T extends KubeObject = KubeObject> extends ResourceDefinition {
  readonly apiVersion: string;
  readonly scope: 'Namespaced' | 'Cluster';
  readonly [objectType]?: T;
}

/** The type of a resource's objects: `ObjectOf<typeof Ticket>`. */
export type ObjectOf<R> = R extends Resource<infer T> ? T : never;

export interface CustomObject<Spec, Status> extends KubeObject {
  spec: Spec;
  status?: Partial<Status> & { conditions?: Condition[]; observedGeneration?: number };
}

const matching = (expected: string, pattern: RegExp) =>
  option.rule(expected, (value) => typeof value === 'string' && pattern.test(value));
export const NAME_RULES = {
  group: matching("a DNS name such as 'example.com'", /^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$/),
  version: matching("a version such as 'v1'", /^[a-z][-a-z0-9]*$/),
  kind: matching("a kind such as 'Ticket'", /^[A-Za-z][-A-Za-z0-9]*$/),
  plural: matching("a lower-case name such as 'tickets'", /^[a-z][-a-z0-9]*$/),
};
const schema = option.rule('a schema, such as z.object({ … })', (value) => '~standard' in Object(value));

/**
 * Describes a kind. To type its objects yourself, name the type: `defineResource<Widget>({ … })`.
 *
 * @throws SchemaError for a schema that converts values, such as `z.coerce.number()`.
 */
export function defineResource<
  T extends KubeObject = never,
  Spec = Record<string, unknown>,
  Status = Record<string, unknown>,
>(definition: ResourceDefinition<Spec, Status>): Resource<[T] extends [never] ? CustomObject<Spec, Status> : T> {
  checkOptions('defineResource', definition, {
    group: option.required(NAME_RULES.group),
    version: option.required(NAME_RULES.version),
    kind: option.required(NAME_RULES.kind),
    plural: option.required(NAME_RULES.plural),
    scope: option.oneOf('Namespaced', 'Cluster'),
    spec: schema,
    status: schema,
    shortNames: option.array,
    printerColumns: option.array,
    validations: option.array,
    categories: option.array,
    scale: option.object,
    selectableFields: option.array,
    deprecated: option.rule('true, false or a warning', (value) => !option.boolean(value) || !option.text(value)),
    served: option.boolean,
    storage: option.boolean,
  });
  refuseConversions(definition);
  const { group, version, scope = 'Namespaced' } = definition;
  return Object.freeze({ ...definition, scope, apiVersion: group ? `${group}/${version}` : version });
}

/** Objects are typed as a schema's output but given as they are stored, so the two must be the same. */
function refuseConversions(definition: ResourceDefinition): void {
  const conversion = findConversion(definition.spec, 'spec') ?? findConversion(definition.status, 'status');
  if (!conversion) return;
  throw new SchemaError(
    `${resourceName(definition)}/${definition.version}`,
    conversion.path,
    `${conversion.what} would never apply, since objects are given as they are stored: describe the stored value, and ` +
      'convert it where you read it',
  );
}

/** `tickets.example.com`, or `pods` in the core group. */
export function resourceName({ plural, group }: Pick<Resource, 'plural' | 'group'>): string {
  return group ? `${plural}.${group}` : plural;
}

export const resourceOption = option.required(
  option.rule('a resource, such as ConfigMap or the result of defineResource', (value) =>
    ['apiVersion', 'plural', 'scope'].every((field) => field in Object(value)),
  ),
);

/** A cluster-scoped object has no namespace, whatever one the key was given. */
export function scopedKey({ scope }: Resource, key: ObjectKey): ObjectKey {
  return scope === 'Cluster' ? { name: key.name } : key;
}
