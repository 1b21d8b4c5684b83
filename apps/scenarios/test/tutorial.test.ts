import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { freePort, startControlPlane } from '@keelson/testing';
import * as prettier from 'prettier';
import ts from 'typescript';
import { it } from 'vitest';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const run = promisify(execFile);
const SOURCE = pathOf('../tutorial/operator.ts');
const PROGRAM = pathOf('../tutorial/dist/operator.js');
const source = await readFile(SOURCE, 'utf8');
const page = await readFile(pathOf('../../../docs/tutorial.md'), 'utf8');

it('is shown whole in the docs, in under 60 formatted lines', async ({ expect }) => {
  expect(page).toContain(`\`\`\`ts\n${source}\`\`\``);
  expect(await prettier.format(source, { ...(await prettier.resolveConfig(SOURCE)), filepath: SOURCE })).toBe(source);
  expect(source.trimEnd().split('\n').length).toBeLessThan(60);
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

it('runs as the generated service account, with only the generated rights', async (context) => {
  const { expect, onTestFinished } = context;
  const compilerOptions = { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2023 };
  await mkdir(pathOf('../tutorial/dist'), { recursive: true });
  await writeFile(PROGRAM, ts.transpileModule(source, { compilerOptions }).outputText);
  const plane = await startControlPlane();
  onTestFinished(() => plane.stop());

  const { stdout: manifests } = await run(process.execPath, [PROGRAM, 'manifests']);
  await plane.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], { input: manifests });
  await plane.kubectl(['wait', '--for=condition=Established', 'crd/sites.example.com']);
  const KUBECONFIG = await plane.kubeconfigFor({ namespace: 'sites-system', serviceAccount: 'sites' });
  await expect(plane.kubectl(['get', 'secrets'], { kubeconfig: KUBECONFIG })).rejects.toThrow('Forbidden');

  let log = '';
  async function replica() {
    const port = await freePort();
    const env = { ...process.env, KUBECONFIG, PROBES_PORT: String(port) };
    const child = spawn(process.execPath, [PROGRAM], { env, stdio: ['ignore', 'ignore', 'pipe'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    child.stderr.on('data', (chunk) => (log += chunk));
    const exited = once(child, 'exit');
    const probe = (path) => fetch(`http://127.0.0.1:${port}${path}`);
    await expect.poll(async () => (await probe('/readyz')).status).toBe(200);
    return {
      leads: async () => (await (await probe('/statusz')).json()).leader,
      stop: () => child.kill('SIGTERM') && exited,
    };
  }

  const [sites, configMaps, deployments] = [
    '/apis/example.com/v1/namespaces/default/sites',
    '/api/v1/namespaces/default/configmaps',
    '/apis/apps/v1/namespaces/default/deployments',
  ];
  const get = (path) => plane.request('GET', path);
  const reason = (name) => async () => (await get(`${sites}/${name}`)).status?.conditions?.[0].reason;
  const example = JSON.parse(page.match(/<<'END'\n([^]*?)\nEND/)[1]);

  const first = await replica();
  await expect.poll(first.leads).toBe(true);
  const standby = replica();
  await plane.request('POST', sites, example);
  await expect.poll(reason('hello')).toBe('Starting');
  const owned = { metadata: { ownerReferences: [{ kind: 'Site', name: 'hello' }] } };
  expect(await get(`${configMaps}/hello`)).toMatchObject({ ...owned, data: { 'index.html': example.spec.html } });
  expect(await get(`${deployments}/hello`)).toMatchObject({ ...owned, spec: { replicas: 1 } });

  // There are no nodes and no controller manager here, so the test plays their parts.
  const available = { replicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await plane.request('PATCH', `${deployments}/hello/status`, { status: available });
  await expect.poll(reason('hello')).toBe('Serving');
  await expect(plane.request('PATCH', `${sites}/hello`, { spec: { host: 'other' } })).rejects.toThrow('cannot change');

  const second = await standby;
  expect(await second.leads()).toBe(false);
  expect(await first.stop()).toEqual([0, null]);
  // As if the schema had been tightened since: the Site no longer fits it, and must still hold its host.
  const minimum = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/replicas/minimum';
  const loosen = JSON.stringify([{ op: 'remove', path: minimum }]);
  await plane.kubectl(['patch', 'crd/sites.example.com', '--type=json', '-p', loosen]);
  await expect.poll(() => plane.request('PATCH', `${sites}/hello`, { spec: { replicas: -1 } })).toBeDefined();
  await plane.request('POST', sites, { ...example, metadata: { name: 'rival' } });
  await expect.poll(reason('rival')).toBe('HostTaken');

  await plane.request('DELETE', `${sites}/hello`);
  await expect
    .poll(async () => (await get(`${deployments}/hello`)).metadata.finalizers)
    .toEqual(['foregroundDeletion']);
  expect((await get(`${sites}/hello`)).metadata.finalizers).toEqual(['example.com/release-host']);
  await expect(get(`${deployments}/rival`)).rejects.toMatchObject({ code: 404 });
  await plane.request('PATCH', `${deployments}/hello`, { metadata: { finalizers: null } });
  await expect.poll(reason('rival')).toBe('Starting');
  await expect(get(`${sites}/hello`)).rejects.toMatchObject({ code: 404 });

  expect(await second.stop()).toEqual([0, null]);
  expect(log).not.toMatch(/forbidden|reconcile failed/i);
}, 240_000);
