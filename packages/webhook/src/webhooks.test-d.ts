// Checked by the compiler, and never run.
import { ConfigMap, type CustomObject, type Resource } from '@keelson/client';
import { expectTypeOf } from 'vitest';
import { deny, type ConversionContext, type Webhooks } from './index.js';

declare const webhooks: Webhooks;
declare const V1: Resource<CustomObject<{ size: number }, object>>;
declare const V2: Resource<CustomObject<{ replicas: number }, object>>;

webhooks.validate(V1, (request) => {
  expectTypeOf(request.operation).toEqualTypeOf<'CREATE' | 'UPDATE'>();
  if (request.operation === 'UPDATE') expectTypeOf(request.oldObject.spec.size).toBeNumber();
  // @ts-expect-error Only a mutating handler may edit.
  request.object.spec.size = 1;
  return request.dryRun ? deny('no') : undefined;
});
webhooks.validate(ConfigMap, ({ object }) => void expectTypeOf(object).toBeUndefined(), { operations: ['DELETE'] });
// @ts-expect-error A boolean decides nothing.
webhooks.validate(V1, () => false);

webhooks.mutate(V1, ({ object }) => {
  expectTypeOf(object.metadata.name).toEqualTypeOf<string | undefined>();
  object.spec.size = 1;
});
// @ts-expect-error A deletion has no object to edit.
webhooks.mutate(V1, () => {}, { operations: ['DELETE'] });

webhooks.convert(V2, V1, {
  toHub({ spec }) {
    expectTypeOf(spec).toEqualTypeOf<{ size?: number } | undefined>();
    return { spec: spec && { replicas: spec.size } };
  },
  // @ts-expect-error That is the hub's spec.
  fromHub: ({ spec }) => ({ spec }),
});
expectTypeOf<ConversionContext>().not.toHaveProperty('cache');
