import { expect, it } from 'vitest';
import { withoutQuotedValues } from './quoted-values.js';

// The forms of older servers and of webhooks. Those of the current server are tested against it.
it.each([
  [
    'spec.template: Invalid value: core.PodTemplateSpec{Env:[]core.EnvVar{core.EnvVar{Value:"a\\"}: b", From:(*core.Source)(nil)}}}: field is immutable',
    'spec.template: Invalid value: [redacted]: field is immutable',
  ],
  [
    '[a: Invalid value: map[string]interface {}{"k":"v"}: no, b: Duplicate value: []string{"v"}, c: Not found: "v"]',
    '[a: Invalid value: [redacted]: no, b: Duplicate value: [redacted], c: Not found: [redacted]]',
  ],
  ['[a: Required value, b: Duplicate value: {"k":"v"}]', '[a: Required value, b: Duplicate value: [redacted]]'],
  ['a: Invalid value: "Invalid value: \\"v\\"": no', 'a: Invalid value: [redacted]: no'],
  ['a: Invalid value: {"k":"cut sho', 'a: Invalid value: [redacted]'],
  [
    '[spec: Forbidden: spec is immutable\n\u00a0\u00a0core.Spec{\n-\u00a0\tValue: "v",\n+\u00a0\tValue: "w",\n\u00a0\u00a0}\n, b: Required value]',
    '[spec: Forbidden: spec is immutable [redacted], b: Required value]',
  ],
])('cuts the values from %j', (message, expected) => {
  expect(withoutQuotedValues(message)).toBe(expected);
});

it.each([
  'spec.replicas: Invalid value: -1: must be greater than or equal to 0',
  'spec.name: Invalid value: "": must not be empty',
  'spec: Invalid value: min must not exceed max',
  'spec.size: Invalid value: "string": spec.size in body must be of type integer: "string"',
  'cannot unmarshal array into Go struct field ConfigMap.data of type map[string]string',
  'pods "a" is forbidden: User "b" cannot get resource "pods" in API group ""',
])('keeps %s', (message) => {
  expect(withoutQuotedValues(message)).toBe(message);
});
