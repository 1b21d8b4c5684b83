import { expect, it } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { defineResource, SchemaError } from './index.js';

const define = (schemas) =>
  defineResource({ group: 'example.com', version: 'v1', kind: 'Thing', plural: 'things', ...schemas });

it.each([
  ['z.stringbool()', z.stringbool()],
  ['coercion', z.coerce.number().optional().default(1)],
  ['coercion', mini.optional(mini.coerce.boolean())],
  ['a transform', z.string().transform(Number)],
  ['a transform', z.preprocess(String, z.string())],
  ['a transform', z.url({ normalize: true })],
  ['z.codec()', z.codec(z.string(), z.number(), { decode: Number, encode: String })],
  ['.trim()', z.string().toLowerCase()],
  ['.catch()', z.string().catch('')],
  ['coercion', z.string().pipe(z.coerce.number())],
  ['coercion', z.union([z.null(), z.lazy(() => z.coerce.date())])],
  ['coercion', z.object({}).and(z.object({ a: z.coerce.string() })), '.a'],
  ['coercion', z.array(z.record(z.string(), z.tuple([z.coerce.number()]))), '[][][]'],
  ['coercion', z.object({}).catchall(z.coerce.number()), '[]'],
])('refuses a schema with %s where it is declared (%#)', (what, field, below = '') => {
  for (const part of ['spec', 'status']) {
    const declare = () => define({ [part]: z.object({ field }) });
    expect(declare).toThrow(SchemaError);
    expect(declare).toThrow(`things.example.com/v1: ${part}.field${below}: `);
    expect(declare).toThrow(what);
  }
});

it('takes defaults, checks, recursion and forward references', () => {
  const endless = () => z.lazy(() => z.array(endless()));
  const spec = z.object({
    size: z.int().default(1),
    limits: z.object({ coerce: z.boolean().default(true) }).prefault({}),
    mail: z.string().pipe(z.email()).refine(Boolean).readonly().optional(),
    get children() {
      return z.array(spec).optional();
    },
    endless: endless().optional(),
    later: z.lazy(() => later),
  });
  const resource = define({ spec });
  const later = z.string();
  expect(resource.spec['~standard'].validate({ later: 'a' })).toEqual({
    value: { size: 1, limits: { coerce: true }, later: 'a' },
  });
});
