import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, it } from 'vitest';
import { scratch } from './command.js';

describe.concurrent('keelson', () => {
  it.for([
    [['manifest'], 'Did you mean manifests?'],
    [['init'], "missing required argument 'folder'"],
    [['init', '42'], '"42" cannot name an operator: give --name'],
    [['init', '.', '--name=a'], '. is not empty: it holds notes.txt'],
    [['dev'], 'there is no src/operator.ts: name the operator module with --operator'],
    [['manifests', '--operator=notes.txt'], 'cannot load notes.txt'],
    [['manifests', '--helm=a', '--namespace=b'], 'cannot be used with'],
    [['import', 'crds'], 'there is no crds'],
    [['import', 'notes.txt'], 'found no CustomResourceDefinition'],
  ])('%j fails, says why, and writes nothing', async ([args, message], context) => {
    const { keelson, write, directory } = await scratch(context);
    await write('notes.txt', 'my notes');
    const { code, stdout, stderr } = await keelson(args);
    context
      .expect([code, stdout, stderr, await readdir(directory)])
      .toEqual([1, '', context.expect.stringContaining(message), ['notes.txt']]);
  });

  it('writes manifests, finds them stale, and touches only the files that it made', async (context) => {
    const { expect } = context;
    const { keelson, init, edit, read, write, directory } = await scratch(context);
    await init();
    expect(await keelson(['manifests'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('config/rbac.yaml created'),
    });
    await write('config/patch.yaml', 'mine');
    await edit('config/rbac.yaml', /\n/g, '\r\n');
    expect(await keelson(['manifests', '--check'])).toMatchObject({ code: 0 });

    await edit('src/operator.ts', "'example.com'", "'example.org'");
    expect(await keelson(['manifests', '--check'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('greetings.example.com.yaml deleted'),
    });
    await keelson(['manifests']);
    expect([await readdir(join(directory, 'config/crd')), await read('config/patch.yaml')]).toEqual([
      ['greetings.example.org.yaml'],
      'mine',
    ]);
    await write('config/kustomization.yaml', 'mine');
    expect(await keelson(['manifests'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not a generated file'),
    });

    const imported = await keelson(['import', 'config/crd']);
    expect(imported.stdout).toContain('export const Greeting');
    const input = Buffer.from(`\ufeff${await read('config/crd/greetings.example.org.yaml')}`, 'utf16le');
    expect(await keelson(['import'], { input })).toEqual(imported);
  });
});
