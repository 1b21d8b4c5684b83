import { BlockList, isIP } from 'node:net';
import { ConfigError } from './errors.js';
import type { Profile } from './profile.js';

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];
const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

/** `proxy-url` always applies. Without it the environment decides, by the rules of Go's `net/http`. */
export function chooseProxy({ cluster, origin }: Profile, env: NodeJS.ProcessEnv): URL | undefined {
  const { server, proxyUrl } = cluster;
  if (proxyUrl) return parseProxy(proxyUrl, `${origin}: "proxy-url"`);

  const secure = server.protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = env[variable] || env[variable.toLowerCase()];
  const host = bareHost(server);
  if (!value || host === 'localhost') return undefined;

  const port = server.port || (secure ? '443' : '80');
  const exceptions = [...NEVER_PROXIED, ...(env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',')];
  if (exceptions.some((exception) => matches(exception.trim(), host, port))) return undefined;
  return parseProxy(value.includes('://') ? value : `http://${value}`, variable);
}

/** Without the brackets of an IPv6 address. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** The text is never quoted, since it can hold a password. */
function parseProxy(text: string, subject: string): URL {
  const proxy = URL.canParse(text) ? new URL(text) : undefined;
  if (proxy?.hostname && SCHEMES.includes(proxy.protocol)) return proxy;
  throw new ConfigError(`${subject} must be an http://, https:// or socks5:// URL`);
}

function matches(exception: string, host: string, port: string): boolean {
  if (exception === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (network) return inNetwork(host, network, Number(bits));

  const [, name = exception, onlyPort] = /^\[(.+)\]:(\d*)$/.exec(exception) ?? /^([^:]*):(\d*)$/.exec(exception) ?? [];
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (isIP(name) || isIP(host)) return inNetwork(host, name);
  // "example.com" covers itself and its subdomains; ".example.com" and "*.example.com" only the subdomains.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inNetwork(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const width = version === 4 ? 32 : 128;
  if (version === 0 || isIP(host) !== version || (bits ?? 0) > width) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, bits ?? width, family);
  return list.check(host, family);
}
