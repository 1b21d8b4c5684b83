import { inspect } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { createScratch, kubeconfigOf } from '../../test/kubeconfigs/scratch.js';
import { createCredentialSource } from './source.js';

const CLUSTER = { server: 'https://api.invalid' };

function load(kubeconfig) {
  const source = createCredentialSource({ kubeconfig, env: { PATH: process.env.PATH } });
  onTestFinished(source.close);
  return source.current(new AbortController().signal);
}

it.for([
  ['YAML', (config) => stringify(config)],
  ['JSON', (config) => JSON.stringify(config)],
  ['a byte-order mark and CRLF', (config) => `\ufeff${stringify(config).replaceAll('\n', '\r\n')}`],
])('reads %s', async ([, format]) => {
  const text = format(kubeconfigOf(CLUSTER, { token: 'abc' }, { namespace: 'shop' }));
  expect(await load({ text })).toMatchObject({ namespace: 'shop', headers: { authorization: 'Bearer abc' } });
});

it.for([
  ['exec', {}, { exec: { command: 'hunter2' } }, 'allowPlugins'],
  ['auth-provider', {}, { 'auth-provider': { name: 'oidc', config: { a: 'hunter2' } } }, 'allowPlugins'],
  ['tokenFile', {}, { tokenFile: '/hunter2' }, 'allowFiles'],
  ['client-certificate', {}, { 'client-certificate': '/hunter2', 'client-key-data': 'YQ==' }, 'allowFiles'],
  ['client-key', {}, { 'client-certificate-data': 'YQ==', 'client-key': '/hunter2' }, 'allowFiles'],
  ['certificate-authority', { 'certificate-authority': '/hunter2' }, { token: 'abc' }, 'allowFiles'],
  ['exec', {}, { '<<': { exec: { command: 'hunter2' } } }, 'allowPlugins'],
])('refuses %s, and names the option that allows it', async ([field, cluster, user, option]) => {
  const text = stringify(kubeconfigOf({ ...CLUSTER, ...cluster }, user));
  const other = option === 'allowFiles' ? 'allowPlugins' : 'allowFiles';
  const error = await load({ text, [other]: true }).catch((error) => error);
  expect(error).toMatchObject({ name: 'ConfigError', message: expect.stringMatching(`"${field}".*${option}`) });
  expect(inspect(error)).not.toContain('hunter2');
});

it('runs a plugin, and reads a file, where that is allowed', async () => {
  const scratch = createScratch(onTestFinished);
  const plugin = scratch.plugin();
  plugin.answer({ token: 'of-plugin' });
  const textOf = (user) => stringify(kubeconfigOf(CLUSTER, user));
  const [first, second] = [
    await load({ text: textOf({ exec: plugin.exec }), allowPlugins: true }),
    await load({ text: textOf({ tokenFile: scratch.write('token', 'of-file') }), allowFiles: true }),
  ];
  expect([first.headers.authorization, second.headers.authorization]).toEqual(['Bearer of-plugin', 'Bearer of-file']);
});

it('refuses text that is empty, too long, or still in base64', async () => {
  expect(() => load({ text: undefined })).toThrow('text must be a string');
  await expect(load({ text: '#'.repeat(2 ** 20 + 1) })).rejects.toThrow('longer than 1 MiB');
  await expect(load({ text: btoa(stringify(kubeconfigOf(CLUSTER, {}))) })).rejects.toThrow('expected a mapping');
});
