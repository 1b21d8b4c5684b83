import { defineResource } from '@keelson/client';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { generateManifests } from './index.js';

/** Generates with no conversion route. v1 is stored. */
function generate(...definitions) {
  const crds = definitions.map((definition, index) =>
    defineResource({
      ...{ group: 'example.com', kind: 'Thing', plural: 'things', version: `v${index + 1}`, storage: index === 0 },
      ...definition,
    }),
  );
  return generateManifests({ name: 'things', access: [], shutdownGraceMs: 0 }, { image: 'things:1', crds });
}
const spec = (shape) => ({ spec: z.object(shape) });
const field = (a) => spec({ a });
const [text, x, xy] = [z.string(), z.object({ x: z.int() }), z.object({ x: z.int(), y: z.int() })];

it.for([
  ['v1 cannot hold spec.b, spec.c of v2', spec({ a: text }), spec({ a: text, b: text, c: x })],
  ['v2 cannot hold spec.b of v1', spec({ a: text, b: text.optional() }), spec({ a: text })],
  ['v1 cannot hold spec.b of v3', field(text), field(text), spec({ a: text, b: text })],
  ['v1 cannot hold status.y of v2', { status: x }, { status: xy }],
  ['v1 cannot hold spec.a[].y of v2', field(z.array(x)), field(z.array(xy))],
  ['v1 cannot hold spec.a.*.y of v2', field(z.record(text, x)), field(z.record(text, xy))],
  ['v1 cannot hold spec.a.* of v2', field(x), field(x.loose())],
  ['v2 cannot hold spec.a.* of v1', field(z.unknown()), field(x)],
  ['v1 cannot hold spec.a (object) of v2', field(text), field(x)],
  ['v1 cannot hold spec.constructor of v2', spec({}), spec({ constructor: text })],
])('refuses versions that would lose data without a conversion route: %s', ([loss, ...definitions]) => {
  expect(() => generate(...definitions)).toThrow(loss);
});

it.for([
  ['the same fields', field(z.array(xy)), field(z.array(xy))],
  ['other rules', field(text.max(3)), field(z.enum(['a']).optional())],
  ['whole and other numbers', field(z.int()), field(z.number())],
  ['objects that keep unknown fields', field(x.loose()), field(xy.loose())],
  ['no schemas', {}, {}],
  [
    'a rule on the name',
    field(text),
    { ...field(text), validations: [{ path: 'metadata.name', rule: 'self != "a"' }] },
  ],
])('needs no conversion for %s', ([, ...definitions]) => {
  const crd = generate(...definitions).objects.find(({ kind }) => kind === 'CustomResourceDefinition');
  expect(crd.spec).not.toHaveProperty('conversion');
});
