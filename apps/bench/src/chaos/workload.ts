import type { ControlPlane } from '@keelson/testing';
import type { History } from './history.js';
import { API_VERSION, IMPATIENT, isImpatient, isTerminating, ownerOf, PATHS } from './objects.js';
import type { List, Stored } from './objects.js';
import { POOLS, type Pool } from './pools.js';
import type { Random } from './random.js';
import { PATIENCE_MS, sleep, waitFor } from './wait.js';

const FOREIGN_FINALIZER = 'chaos.example.com/linger';
const STEP_MS = 60;
/** For each pool. Without it, the pools would empty whenever nobody leads. */
const MAX_TERMINATING = 3;

/** Names come round again, so a late write can meet a new claim of the same name. */
const namesIn = (pool: Pool) => Array.from({ length: pool.claims }, (_, index) => `${pool.name}-${index}`);
/** The first claim of each pool stays for the whole run, and every leader has to inherit it. */
const isPermanent = ({ metadata }: Stored) => metadata.name.endsWith('-0');
const lingers = (claim: Stored) => isTerminating(claim) && claim.metadata.finalizers?.includes(FOREIGN_FINALIZER);
const isServed = (claim: Stored, configMaps: Iterable<Stored>) =>
  claim.status?.address !== undefined && [...configMaps].some((map) => ownerOf(map) === claim.metadata.uid);

/** Plays the operator's users, who reach the API server directly. */
export function createWorkload(plane: ControlPlane, { feeds }: History, random: Random) {
  const claims = feeds.claim.objects;
  const served = (claim: Stored | undefined) => claim && isServed(claim, feeds.configMap.objects.values());

  /** Outages and lost races are expected, and a later step makes up for them. Any other refusal is a mistake. */
  async function send(method: string, path: string, body: object): Promise<void> {
    try {
      await plane.request(method, `${PATHS.claim}${path}`, body);
    } catch (error) {
      const { code } = error as { code?: unknown };
      if (typeof code === 'number' && code < 500 && ![404, 409, 429].includes(code)) throw error;
    }
  }

  const create = (pool: Pool, metadata: object) =>
    send('POST', '', { apiVersion: API_VERSION, kind: 'IPClaim', metadata, spec: { pool: pool.name } });
  const remove = ({ metadata: { name, uid } }: Stored) => send('DELETE', `/${name}`, { preconditions: { uid } });
  const letGo = ({ metadata: { name, resourceVersion, finalizers } }: Stored) =>
    send('PATCH', `/${name}`, {
      metadata: { resourceVersion, finalizers: finalizers?.filter((finalizer) => finalizer !== FOREIGN_FINALIZER) },
    });

  async function step(pool: Pool): Promise<void> {
    const name = namesIn(pool).find((name) => !claims.has(name));
    if (name) {
      const finalizers = random.chance(0.25) ? [FOREIGN_FINALIZER] : [];
      return create(pool, { name, finalizers, labels: random.chance(0.15) ? { [IMPATIENT]: '' } : {} });
    }
    const present = namesIn(pool).map((name) => claims.get(name)!);
    const lingering = random.pick(present.filter(lingers));
    if (lingering && random.chance(0.3)) return letGo(lingering);
    if (present.filter(isTerminating).length >= MAX_TERMINATING) return;
    const mayGo = present.filter((claim) => !isPermanent(claim) && !isTerminating(claim));
    const leaving = mayGo.find((claim) => isImpatient(claim) && !served(claim)) ?? random.pick(mayGo.filter(served));
    if (leaving) await remove(leaving);
  }

  /** Frees an address only where every one is truly held, so a claim that waits on a leaked address waits for ever. */
  async function makeRoom(present: readonly Stored[]): Promise<void> {
    for (const { name, addresses } of POOLS) {
      const holders = present.filter(({ status }) => addresses.includes(status?.address ?? ''));
      const isWanted = present.some(({ spec, status }) => spec?.pool === name && !status?.address);
      const leaving = holders.find((claim) => !isPermanent(claim) && served(claim));
      if (isWanted && holders.length >= addresses.length && leaving) return remove(leaving);
    }
  }

  return {
    /** Resolves once the permanent claims are served. */
    async begin(signal: AbortSignal): Promise<void> {
      await Promise.all(POOLS.map((pool) => create(pool, { name: namesIn(pool)[0] })));
      const allServed = () => POOLS.every((pool) => served(claims.get(namesIn(pool)[0]!)));
      await waitFor('the first claims to be served', allServed, signal);
    },

    /** Creates and deletes claims for as long as `goOn` holds. */
    async churn(goOn: () => boolean, signal: AbortSignal): Promise<void> {
      while (goOn()) await Promise.all([step(random.pick(POOLS)!), sleep(STEP_MS, signal)]);
    },

    /** Gives the operator the room and the time to serve every claim. Whether it did is for the checker to say. */
    async settle(signal: AbortSignal): Promise<void> {
      const list = async (path: string) => (await plane.request<List>('GET', path)).items;
      // Progress renews the time, so that a slow machine is not taken for a stuck operator.
      let [fewest, deadline] = [Infinity, Infinity];
      for (; performance.now() < deadline; await sleep(100, signal)) {
        const [present, configMaps] = await Promise.all([list(PATHS.claim), list(PATHS.configMap)]);
        const unsettled = present.filter((claim) => isTerminating(claim) || !isServed(claim, configMaps)).length;
        if (unsettled === 0) return;
        if (unsettled < fewest) [fewest, deadline] = [unsettled, performance.now() + PATIENCE_MS];
        if (present.some(isTerminating)) await Promise.all(present.filter(lingers).map(letGo));
        else await makeRoom(present);
      }
    },
  };
}
