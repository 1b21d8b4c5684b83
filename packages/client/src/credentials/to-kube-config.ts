import type { KubeConfig } from '@kubernetes/client-node';
import type { Credentials } from './credentials.js';
import { ConfigError } from './errors.js';

const NAME = 'keelson';

/** A `KubeConfig` that asks `current` on every use, so it follows rotation and shares the plugin's one run. */
export async function toKubeConfig(current: () => Promise<Credentials>): Promise<KubeConfig> {
  const [{ KubeConfig }, first] = await Promise.all([import('@kubernetes/client-node'), current()]);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: [
      {
        name: NAME,
        server: first.server.href.replace(/\/$/, ''),
        caData: first.tls.ca?.toString('base64'),
        tlsServerName: first.tls.servername,
        // client-node takes this to mean "plain HTTP is allowed" as well.
        skipTLSVerify: !first.tls.rejectUnauthorized || first.server.protocol === 'http:',
        proxyUrl: first.proxy?.href,
      },
    ],
    users: [{ name: NAME }],
    contexts: [{ name: NAME, cluster: NAME, user: NAME, namespace: first.namespace }],
    currentContext: NAME,
  });
  config.addAuthenticator({
    isAuthProvider: (user) => user.name === NAME,
    async applyAuthentication(_user, options) {
      const { tls, headers } = await current();
      const { ca, cert, key } = tls;
      Object.assign(options, {
        ca,
        cert,
        key,
        allowPartialTrustChain: true,
        headers: { ...options.headers, ...headers },
      });
    },
  });

  if (Object.values(first.headers).some((value) => Array.isArray(value) && value.length > 1)) {
    // Generated clients join repeated headers with commas, which the server would read as one other group.
    config.applySecurityAuthentication = () =>
      Promise.reject(new ConfigError("client-node's generated clients cannot impersonate several groups or extras"));
  }
  return config;
}
