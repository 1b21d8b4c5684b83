import { isDeepStrictEqual } from 'node:util';
import type { Expiring } from './cached.js';
import { readAuthority, readKeyPair } from './certificates.js';
import type { Credentials, CredentialSource, TlsSettings } from './credentials.js';
import { impersonationHeaders } from './headers.js';
import type { Location } from './location.js';
import { createLogin } from './login.js';
import type { Profile } from './profile.js';
import type { LoginSettings } from './proof.js';
import { chooseProxy } from './proxy.js';
import { rotating } from './rotating.js';
import { systemRoots } from './trust.js';

export type Assembler = Pick<CredentialSource, 'fresh' | 'current' | 'invalidate'>;

/** Puts credentials together from three parts that expire apart: the CA, the client certificate and the login. */
export function createAssembler(profile: Profile, location: Location, settings: LoginSettings): Assembler {
  const { origin, cluster, user } = profile;
  const proxy = chooseProxy(profile, settings.env);
  const impersonation = impersonationHeaders(user.impersonate, origin);
  const roots = cluster.ca || cluster.insecure || cluster.server.protocol === 'http:' ? undefined : systemRoots();
  const authority = rotating(async () => (cluster.ca ? readAuthority(cluster.ca, origin) : roots));
  const certificate = rotating(async () => user.certificate && readKeyPair(user.certificate, origin));
  const login = createLogin(profile, settings);

  const partsOf = new WeakMap<Credentials, Expiring<unknown>[]>();
  let latest: Credentials | undefined;

  const latestIf = (parts: readonly unknown[]) =>
    latest && partsOf.get(latest)?.every((part, index) => part === parts[index]) ? latest : undefined;

  return {
    fresh: () => latestIf([authority.fresh, certificate.fresh, login.fresh]),

    async current(signal) {
      const ca = await authority.get(signal);
      const pair = await certificate.get(signal);
      const proof = await login.get(signal);
      const parts = [ca, pair, proof];
      const unchanged = latestIf(parts);
      if (unchanged) return unchanged;

      const tls: TlsSettings = {
        ca: ca.value,
        ...(proof.value.pair ?? pair.value),
        servername: cluster.servername,
        rejectUnauthorized: !cluster.insecure,
      };
      latest = {
        server: cluster.server,
        ...location,
        proxy,
        compression: !cluster.disableCompression,
        tls: latest && isDeepStrictEqual(latest.tls, tls) ? latest.tls : tls,
        headers: { ...proof.value.headers, ...impersonation },
      };
      partsOf.set(latest, parts);
      return latest;
    },

    invalidate(used) {
      for (const part of partsOf.get(used) ?? []) {
        for (const cached of [authority, certificate, login]) cached.invalidate(part);
      }
    },
  };
}
