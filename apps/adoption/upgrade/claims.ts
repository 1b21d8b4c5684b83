import { setTimeout as pause } from 'node:timers/promises';
import { expect } from 'vitest';

export const API = '/apis/ipam.example.com/v1';
export const CLAIMS = `${API}/namespaces/default/ipclaims`;
export const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
export const DNS_ENDPOINTS = '/apis/externaldns.k8s.io/v1alpha1/namespaces/default/dnsendpoints';

const USERS = 3;
const PACE_MS = 200;
const MAX_CLAIMS = 5_000;

/**
 * Plays users who keep making claims, each waiting until its last one has both children. They also delete older claims, so
 * that one version cleans up after the other and gives its addresses out again.
 */
export function startClaiming(plane, pool) {
  const served: string[] = [];
  const live = new Set<string>();
  let made = 0;
  let stopped = false;

  async function claim(name) {
    const spec = { pool, hostname: `${name}.example.com` };
    await plane.request('POST', CLAIMS, {
      apiVersion: 'ipam.example.com/v1',
      kind: 'IPClaim',
      metadata: { name },
      spec,
    });
    for (const children of [CONFIG_MAPS, DNS_ENDPOINTS]) {
      await expect.poll(() => plane.request('GET', `${children}/${name}`), { message: name }).toBeDefined();
    }
    live.add(name);
    served.push(name);
    // Every fourth time, a claim of half this one's age goes.
    const older = served.length % 4 === 0 && served[served.length / 2];
    if (older && live.delete(older)) await plane.request('DELETE', `${CLAIMS}/${older}`);
  }

  async function user() {
    while (!stopped && made < MAX_CLAIMS) await Promise.all([claim(`claim-${made++}`), pause(PACE_MS)]);
  }

  const users = Promise.all(Array.from({ length: USERS }, user));
  // A failure is reported by whichever method is called next.
  users.catch(() => (stopped = true));

  return {
    /** Resolves once claims that are made from now on have been served. */
    async whenServed() {
      const target = made + 4 * USERS;
      await Promise.race([users, expect.poll(() => served.length).toBeGreaterThanOrEqual(target)]);
    },

    /** Resolves the names of the claims that were not deleted. */
    async stop() {
      stopped = true;
      await users;
      return [...live];
    },
  };
}
