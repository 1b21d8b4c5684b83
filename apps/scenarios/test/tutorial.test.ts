import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { startOperator } from '@keelson/harness';
import { ConfigMap, Deployment } from '@keelson/manager';
import * as prettier from 'prettier';
import ts from 'typescript';
import { it } from 'vitest';
import * as module from '../tutorial/operator.js';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const SOURCE = pathOf('../tutorial/operator.ts');
const source = await readFile(SOURCE, 'utf8');
const page = await readFile(pathOf('../../../docs/tutorial.md'), 'utf8');

it('is shown whole in the docs, in under 55 formatted lines', async ({ expect }) => {
  expect(page).toContain(`\`\`\`ts\n${source}\`\`\``);
  expect(await prettier.format(source, { ...(await prettier.resolveConfig(SOURCE)), filepath: SOURCE })).toBe(source);
  expect(source.trimEnd().split('\n').length).toBeLessThan(55);
});

it('passes the strict type check with no cast and no escape', ({ expect }) => {
  const { config } = ts.readConfigFile(pathOf('../../../tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, pathOf('../../..'));
  const program = ts.createProgram([SOURCE], options);
  const file = program.getSourceFile(SOURCE);
  const errors = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
  expect(options.strict).toBe(true);
  expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([]);

  const { AnyKeyword, AsExpression, NonNullExpression, TypeAssertionExpression } = ts.SyntaxKind;
  const escapes = [];
  (function visit(node) {
    if ([AnyKeyword, AsExpression, NonNullExpression, TypeAssertionExpression].includes(node.kind)) escapes.push(node);
    ts.forEachChild(node, visit);
  })(file);
  expect(escapes.map((node) => node.getText(file))).toEqual([]);
  expect(source).not.toMatch(/@ts-|prettier-ignore/);
}, 240_000);

it('serves a Site, and keeps its host for it while it is invalid and until its pods are gone', async ({ expect }) => {
  await using operator = await startOperator(module);
  const { plane, client, namespace, settled, markReady } = operator;
  const { Site } = module;
  const [hello, rival] = ['hello', 'rival'].map((name) => ({ namespace, name }));
  const reason = async (key) => (await client.get(Site, key)).status.conditions[0].reason;
  const { spec } = JSON.parse(page.match(/<<'END'\n([^]*?)\nEND/)[1]);

  await client.create(Site, { metadata: hello, spec }).then(() => settled());
  expect([await reason(hello), (await client.get(ConfigMap, hello)).data]).toEqual([
    'WaitingForChild',
    { 'index.html': spec.html },
  ]);
  expect(await markReady().then(() => reason(hello))).toBe('Reconciled');
  await expect(client.patch(Site, hello, { spec: { host: 'other' } })).rejects.toThrow('cannot change');

  // As if the schema had been tightened since.
  const minimum = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/replicas/minimum';
  await plane.kubectl([
    'patch',
    'crd/sites.example.com',
    '--type=json',
    '-p',
    JSON.stringify([{ op: 'remove', path: minimum }]),
  ]);
  await expect.poll(() => client.patch(Site, hello, { spec: { replicas: -1 } })).toBeDefined();
  await operator.restart(() => client.create(Site, { metadata: rival, spec }));
  expect([await reason(hello), await reason(rival)]).toEqual(['InvalidObject', 'HostTaken']);

  // This stands for a pod that is slow to end.
  await client.patch(Deployment, hello, { metadata: { finalizers: ['example.com/pod'] } });
  await client.delete(Site, hello).then(() => settled());
  expect([await reason(hello), await client.find(Deployment, rival)]).toEqual([expect.any(String), undefined]);
  await client.patch(Deployment, hello, { metadata: { finalizers: null } });
  await expect.poll(() => reason(rival)).toBe('WaitingForChild');
  expect(await client.find(Site, hello)).toBeUndefined();
}, 240_000);
