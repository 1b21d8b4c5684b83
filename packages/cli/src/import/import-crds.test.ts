import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { importCrds } from './import-crds.js';

const crd = (kind, spec = {}, { group = 'example.com', versions = ['v1'] } = {}) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    ...{ group, scope: 'Namespaced', names: { kind, plural: `${kind.toLowerCase()}s` } },
    versions: versions.map((name) => ({
      ...{ name, served: true, storage: name === 'v1' },
      schema: {
        openAPIV3Schema: { type: 'object', required: ['spec'], properties: { spec: { type: 'object', ...spec } } },
      },
    })),
  },
});
const widget = crd('Widget', {
  description: 'Line one.\nUse {{ .Name }} here.',
  properties: { size: { type: 'integer' } },
});
const yaml = stringify(widget);
const exportsOf = (code) => [...code.matchAll(/^export const (\w+)/gm)].map(([, name]) => name);

it.for([
  ['JSON', JSON.stringify(widget, undefined, '\t')],
  ['a byte-order mark and Windows line ends', `\ufeff${yaml.replaceAll('\n', '\r\n')}`],
  ['other kinds and empty documents', `---\n# a comment\n---\nkind: Namespace\n---\n${yaml}---\njust text\n`],
  ['a List', stringify({ apiVersion: 'v1', kind: 'List', items: [{ ...widget, status: { storedVersions: ['v1'] } }] })],
  [
    "the server's own list",
    JSON.stringify({ apiVersion: widget.apiVersion, kind: `${widget.kind}List`, items: [{ spec: widget.spec }] }),
  ],
  ['the same CRD twice', `${yaml}---\n${yaml}`],
])('reads %s as it does a clean file', ([, text]) => {
  expect(importCrds(text)).toBe(importCrds(yaml));
});

it.for([
  ['is a Helm template', `{{- if .Values.crds }}\n${yaml}{{- end }}\n`],
  ['is a Helm template', yaml.replace('metadata:', 'metadata:\n  namespace: {{ .Release.Namespace }}')],
  ['is a Helm template', yaml.replace('group: example.com', 'group: a.{{ .Values.domain }}')],
  ['v1beta1, which Kubernetes 1.22 removed', yaml.replace('k8s.io/v1', 'k8s.io/v1beta1')],
  ['is not valid YAML or JSON: .* line 1', 'a: b: c'],
  ['found no CustomResourceDefinition', ''],
  ['kind must be', stringify(crd('A; process.exit()'))],
  ['defined twice', `${yaml}---\n${stringify(crd('Widget'))}`],
  ['lacks spec.names', stringify({ ...widget, spec: { conversion: {} } })],
])('refuses what %s', ([message, text]) => {
  expect(() => importCrds(text)).toThrow(new RegExp(message));
});

it('names each version and each namesake kind apart', () => {
  const crds = [
    crd('Widget', {}, { versions: ['v1beta1', 'v1'] }),
    crd('Route', {}, { group: 'a.io' }),
    crd('Route', {}, { group: 'b-c.io' }),
  ];
  expect(exportsOf(importCrds(JSON.stringify(crds)))).toEqual(['RouteAIo', 'RouteBCIo', 'Widget', 'WidgetV1beta1']);
});

it('gives types that take what the schema takes, and lets no text become code', () => {
  const escape = '*/ evil() /* \u2028 evil() ` ${evil()} " \' \\\n@ts-ignore';
  const properties = {
    port: { 'x-kubernetes-int-or-string': true, anyOf: [{ type: 'integer' }, { type: 'string' }] },
    modes: { type: 'array', items: { type: 'string', enum: ['a', escape] } },
    maybe: { type: 'array', items: { type: 'object', nullable: true, properties: { a: { type: 'boolean' } } } },
    anything: { type: 'array' },
    limits: { type: 'object', additionalProperties: { type: 'number' } },
    open: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties: { a: { type: 'string' } } },
    defaulted: { type: 'string', default: 'a' },
    [escape]: { type: 'string', description: escape },
  };
  const crds = ['Object', 'Record', 'Array', 'class'].map((kind) =>
    crd(kind, { description: escape, required: ['port', 'defaulted'], properties }),
  );
  const code = `${importCrds(JSON.stringify(crds))}
    type Spec = keelson.ObjectOf<typeof Record>['spec'];
    export const good: Spec = { port: 'http', modes: ['a'], maybe: [null, { a: true }], anything: [1], limits: { a: 1 }, open: { b: 2 } };
    // @ts-expect-error
    export const lacking: Spec = {};
    // @ts-expect-error
    export const misspelt: Spec = { port: 1, mdoes: [] };
    // @ts-expect-error
    export const unlisted: Spec = { port: 1, modes: ['b'] };`;

  const file = fileURLToPath(new URL('generated.ts', import.meta.url));
  const options = { strict: true, types: [], module: ts.ModuleKind.NodeNext, skipLibCheck: true };
  const host = ts.createCompilerHost(options);
  // The few names that the output uses, so that the check need not load every package.
  const keelson = `declare module '@keelson/manager' {
    interface KubeObject { kind: string }
    function defineResource<T>(definition: object): { type?: T };
    type ObjectOf<R extends { type?: unknown }> = NonNullable<R['type']>;
  }`;
  const files = new Map([
    [file, code],
    [`${file}.d.ts`, keelson],
  ]);
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...files.keys()], options, host);
  expect(ts.getPreEmitDiagnostics(program).map(({ messageText }) => messageText)).toEqual([]);
  expect(ts.transpile(code, { removeComments: true, module: ts.ModuleKind.ESNext })).not.toContain('evil');
});
