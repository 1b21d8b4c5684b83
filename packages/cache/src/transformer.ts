import type { KubeObject, ManagedFieldsEntry, Resource } from '@keelson/client';
import { markTransformed, withoutSecrets, type Schema } from '@keelson/client/internal';
import { describeError } from '@keelson/lifecycle/internal';
import { freezeDeep, freezeSharing } from './freeze.js';
import { isShown, Omitted } from './omitted.js';

export interface TransformerOptions {
  readonly resource: Resource;
  readonly schema?: Schema;
  readonly transform?: (object: KubeObject) => KubeObject;
  readonly managedFields?: boolean;
}

/** A retained child has an annotation in place of an owner reference. */
export const mayBeChild = ({ metadata }: KubeObject) =>
  metadata.ownerReferences ?? metadata.annotations?.['keelson.dev/owner'];

const specOf = (object: object) => (object as { spec?: unknown }).spec;

/** Turns objects from the server into the ones that are cached, and keeps beside each what readers should not see in it. */
export class Transformer {
  readonly #options: TransformerOptions;
  readonly #invalid = new WeakMap<KubeObject, string>();
  readonly #fieldManagers = new Set<string | undefined>();
  #managedFields = new WeakMap<KubeObject, readonly ManagedFieldsEntry[]>();
  #lastEntries: readonly ManagedFieldsEntry[] | undefined;

  constructor(options: TransformerOptions) {
    this.#options = options;
  }

  get needsManagedFields(): boolean {
    return Boolean(this.#options.managedFields) || this.#fieldManagers.size > 0;
  }

  keepFieldsOf(fieldManagers: readonly string[]): void {
    // What has been kept so far would say, wrongly, that a new manager owns nothing.
    if (fieldManagers.some((manager) => !this.#fieldManagers.has(manager))) this.#managedFields = new WeakMap();
    for (const manager of fieldManagers) this.#fieldManagers.add(manager);
  }

  managedFieldsOf(object: KubeObject): readonly ManagedFieldsEntry[] | undefined {
    return this.#managedFields.get(object);
  }

  /** For an object that `take` returned. */
  foundInvalid(object: KubeObject): string | undefined {
    return this.#invalid.get(object);
  }

  /** For any object, such as a copy of `cached`. What a transform returns need not have a spec to check. */
  whyInvalid(object: KubeObject, cached: KubeObject | undefined): string | undefined {
    return this.foundInvalid(object) ?? (this.#options.transform ? undefined : this.#checkSpec(object, cached));
  }

  /** It never throws. `like` is the object's last version, or a sibling. A `flaw` makes it invalid. */
  take(raw: KubeObject, like: KubeObject | undefined, flaw?: string): KubeObject {
    const { managedFields } = raw.metadata;
    if (managedFields && !this.#options.managedFields) {
      const { managedFields: _dropped, ...metadata } = raw.metadata;
      raw.metadata = metadata;
    }
    const frozen = this.#options.transform ? undefined : freezeSharing(raw, like);
    const invalid = this.#checkSpec(frozen ?? raw, frozen && like) ?? flaw;
    const object = frozen ?? this.#transform(raw, like, invalid);
    if (invalid) this.#invalid.set(object, invalid);
    if (managedFields && this.#fieldManagers.size > 0 && mayBeChild(object)) {
      const kept = managedFields.filter(({ manager }) => this.#fieldManagers.has(manager));
      this.#lastEntries = freezeSharing(kept, (like && this.#managedFields.get(like)) ?? this.#lastEntries);
      this.#managedFields.set(object, this.#lastEntries);
    }
    return object;
  }

  /** Most changes are to the status, and leave the very spec that was found valid when `taken` was. */
  #checkSpec(object: KubeObject, taken: KubeObject | undefined): string | undefined {
    const isChecked = isShown(taken) && specOf(object) === specOf(taken) && !this.#invalid.has(taken);
    return isChecked ? undefined : checkSpec(this.#options.schema, object);
  }

  #transform(raw: KubeObject, like: KubeObject | undefined, invalid: string | undefined): KubeObject {
    const { apiVersion, kind } = raw;
    const { name, namespace, uid, resourceVersion, creationTimestamp } = raw.metadata;
    const { generation, finalizers, deletionTimestamp } = raw.metadata;
    const lifecycle = {
      ...(generation && { generation }),
      ...(finalizers && { finalizers }),
      ...(deletionTimestamp && { deletionTimestamp }),
    };
    const isSameVersion = ({ metadata }: KubeObject) =>
      metadata?.uid === uid && metadata.resourceVersion === resourceVersion;
    // A default that a CRD gains mends an object without a new version.
    if (isShown(like) && isSameVersion(like) && this.foundInvalid(like) === invalid) return like;
    try {
      const result = this.#options.transform!(raw);
      if (result && isSameVersion(result) && result.metadata.name === name && result.metadata.namespace === namespace) {
        return freezeDeep(markTransformed(result, lifecycle));
      }
    } catch (thrown) {
      return omit(withoutSecrets(thrown, this.#options.resource));
    }
    return omit(new Error('it must return an object with the same name, namespace, uid and resourceVersion'));

    function omit(cause: Error): Omitted {
      const metadata = { name, namespace, uid, resourceVersion, creationTimestamp };
      const error = new Error(`the transform failed: ${describeError(cause)}`, { cause });
      return new Omitted({ apiVersion, kind, metadata }, error);
    }
  }
}

/** Why an object's spec does not fit the schema, if it does not. */
export function checkSpec(schema: Schema | undefined, object: object): string | undefined {
  if (!schema) return undefined;
  try {
    const result = schema['~standard'].validate(specOf(object) ?? {});
    if (result instanceof Promise) {
      // zod answers with a promise when one of its refinements throws. The reason below stands for either cause.
      result.catch(() => {});
      return 'the schema of its spec threw, or is asynchronous';
    }
    const issue = result.issues?.[0];
    if (!issue) return undefined;
    const path = (issue.path ?? []).map((part) => String(typeof part === 'object' ? part.key : part));
    return `${['spec', ...path].join('.')} does not fit the schema: ${issue.message}`;
  } catch (thrown) {
    return `the schema of its spec threw: ${describeError(thrown)}`;
  }
}
