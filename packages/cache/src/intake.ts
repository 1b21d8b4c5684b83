import type { KubeObject, Schema } from '@keelson/client';
import { toError } from '@keelson/lifecycle/internal';
import { freezeDeep, freezeSharing } from './freeze.js';

/** Turns an object from the server into the one that is cached, or throws. `like` is its last version, or a sibling. */
export type Intake = (object: KubeObject, like: KubeObject | undefined) => KubeObject;

export interface IntakeOptions {
  readonly schema?: Schema;
  readonly transform?: (object: KubeObject) => KubeObject;
  readonly managedFields?: boolean;
}

export function createIntake({ schema, transform, managedFields }: IntakeOptions): Intake {
  return (object, like) => {
    if (!managedFields && object.metadata.managedFields) {
      const { managedFields: _dropped, ...metadata } = object.metadata;
      object.metadata = metadata;
    }
    if (schema) checkSpec(schema, (object as { spec?: unknown }).spec ?? {});
    if (!transform) return freezeSharing(object, like);

    const { name, namespace, uid, resourceVersion } = object.metadata;
    if (like?.metadata.uid === uid && like.metadata.resourceVersion === resourceVersion) return like;
    try {
      const result = transform(object);
      const kept = result?.metadata;
      if (
        kept?.name === name &&
        kept.namespace === namespace &&
        kept.uid === uid &&
        kept.resourceVersion === resourceVersion
      ) {
        return freezeDeep(result);
      }
      throw new Error('it must return an object with the same name, namespace, uid and resourceVersion');
    } catch (thrown) {
      throw new Error(`the transform failed: ${toError(thrown).message}`, { cause: thrown });
    }
  };
}

function checkSpec(schema: Schema, spec: unknown): void {
  const result = schema['~standard'].validate(spec);
  if (result instanceof Promise) {
    // zod answers with a promise when one of its refinements throws. The error below stands for either cause.
    result.catch(() => {});
    throw new Error('the schema of its spec threw, or is asynchronous');
  }
  const issue = result.issues?.[0];
  if (!issue) return;
  const path = (issue.path ?? []).map((part) => String(typeof part === 'object' ? part.key : part));
  throw new Error(`${['spec', ...path].join('.')} does not fit the schema: ${issue.message}`);
}
