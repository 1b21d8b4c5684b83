import { expect, it } from 'vitest';
import { chooseProxy } from './proxy.js';

function choose(server, env, proxyUrl?) {
  const cluster = { server: new URL(server), insecure: false, proxyUrl };
  return chooseProxy({ origin: 'test', namespace: 'default', cluster, user: {} }, env)?.href;
}

it.each([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other.org, EXAMPLE.com ,', false],
  ['example.com', 'example.com', false],
  ['badexample.com', 'example.com', true],
  ['example.com', '.example.com', true],
  ['example.com', '*.example.com', true],
  ['api.example.com', '*.example.com', false],
  ['api.example.com', 'example.com:443', false],
  ['api.example.com:6443', 'example.com:443', true],
  ['10.96.0.1', '10.96.0.0/12', false],
  ['10.112.0.1', '10.96.0.0/12', true],
  ['10.96.0.1', '10.96.0.0/99,0.1', true],
  ['10.96.0.1:6443', '10.96.0.1:6443', false],
  ['[fd00::1]', 'fd00::/8', false],
  ['[fd00::1]', 'fd00:0::1', false],
  ['[fd00::1]', '[fd00::1]:443', false],
  ['[fd00::1]', '[fd00::1]:80', true],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('for %s with NO_PROXY=%j, proxies: %s', (host, NO_PROXY, proxied) => {
  const HTTPS_PROXY = 'http://proxy.invalid:3128/';
  expect(choose(`https://${host}`, { HTTPS_PROXY, NO_PROXY })).toBe(proxied ? HTTPS_PROXY : undefined);
});

it("reads the variable of the server's scheme, in either case, and assumes http://", () => {
  const env = { https_proxy: 'secure.invalid:1', HTTP_PROXY: 'plain.invalid:2' };
  expect(choose('https://api.invalid', env)).toBe('http://secure.invalid:1/');
  expect(choose('http://api.invalid', env)).toBe('http://plain.invalid:2/');
});

it('puts proxy-url before the environment, even for loopback', () => {
  const env = { HTTPS_PROXY: 'http://other.invalid', NO_PROXY: '*' };
  expect(choose('https://127.0.0.1', env, 'socks5://proxy.invalid')).toBe('socks5://proxy.invalid');
});

it('refuses an unknown kind of proxy without quoting it', () => {
  expect(() => choose('https://api.invalid', { HTTPS_PROXY: 'ftp://me:hunter2@proxy.invalid' })).toThrow(
    /^HTTPS_PROXY must be an http:\/\/, https:\/\/ or socks5:\/\/ URL$/,
  );
});
