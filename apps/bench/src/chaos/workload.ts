import type { ControlPlane } from '@keelson/testing';
import { MARKER, type History } from './history.js';
import { API_VERSION, FOREIGN_FINALIZER, IMPATIENT, INVALID_HOSTNAME, LET_GO, PATHS } from './objects.js';
import { hasFinalizer, isImpatient, isInvalid, isTerminating, ownerOf, type List, type Stored } from './objects.js';
import { POOLS, type Pool } from './pools.js';
import type { Random } from './random.js';
import { PATIENCE_MS, sleep, waitFor } from './wait.js';

const STEP_MS = 60;
/** For each pool. Without it, the pools would empty whenever nobody leads. */
const MAX_TERMINATING = 3;

/** Names come round again, so a late write can meet a new claim of the same name. */
const namesIn = (pool: Pool) => Array.from({ length: pool.claims }, (_, index) => `${pool.name}-${index}`);
/** The first claim of each pool stays until the faults end, and every leader has to inherit it. */
const isPermanent = ({ metadata }: Stored) => metadata.name.endsWith('-0');
const lingers = (claim: Stored) => isTerminating(claim) && hasFinalizer(claim, FOREIGN_FINALIZER);
const isServed = (claim: Stored, configMaps: Iterable<Stored>) =>
  claim.status?.address !== undefined && [...configMaps].some((map) => ownerOf(map) === claim.metadata.uid);
/** One has a field that the schema refuses, and one lacks all that the operator's code reads. */
const invalidSpecs = (pool: Pool) => [{ pool: pool.name, hostname: INVALID_HOSTNAME }, null];

export type Workload = ReturnType<typeof createWorkload>;

/** Plays the operator's users, who reach the API server directly. */
export function createWorkload(plane: ControlPlane, { feeds }: History, random: Random) {
  const claims = feeds.claim.objects;
  const served = (claim: Stored | undefined) => claim && isServed(claim, feeds.configMap.objects.values());
  let isPaused = false;
  let stepping: Promise<void> | undefined;

  /** Outages and lost races are expected, and a later step makes up for them. Any other refusal is a mistake. */
  async function send(method: string, path: string, body: object): Promise<void> {
    try {
      await plane.request(method, `${PATHS.claim}${path}`, body);
    } catch (error) {
      const { code } = error as { code?: unknown };
      if (typeof code === 'number' && code < 500 && ![404, 409, 429].includes(code)) throw error;
    }
  }

  const create = (metadata: object, spec: object | null | undefined) =>
    send('POST', '', { apiVersion: API_VERSION, kind: 'IPClaim', metadata, spec: spec ?? undefined });
  /** The claim may go unserved only as it was seen, and not if it has been made valid since. */
  const remove = ({ metadata: { name, uid, resourceVersion } }: Stored) =>
    send('DELETE', `/${name}`, { preconditions: { uid, resourceVersion } });
  const patch = (
    { metadata: { name, resourceVersion } }: Stored,
    { metadata = {}, ...rest }: Record<string, object | null | undefined>,
  ) => send('PATCH', `/${name}`, { ...rest, metadata: { ...metadata, resourceVersion } });

  /** Says so first, since the write that lifts the last finalizer is never stored. */
  function letGo(claim: Stored): Promise<void> {
    const { annotations, finalizers } = claim.metadata;
    if (!annotations?.[LET_GO]) return patch(claim, { metadata: { annotations: { [LET_GO]: 'true' } } });
    return patch(claim, { metadata: { finalizers: finalizers?.filter((name) => name !== FOREIGN_FINALIZER) } });
  }

  async function step(pool: Pool): Promise<void> {
    const name = namesIn(pool).find((name) => !claims.has(name));
    if (name) {
      const finalizers = random.chance(0.25) ? [FOREIGN_FINALIZER] : [];
      const labels = random.chance(0.15) ? { [IMPATIENT]: '' } : {};
      return create(
        { name, finalizers, labels },
        random.chance(0.05) ? random.pick(invalidSpecs(pool)) : { pool: pool.name },
      );
    }
    const present = namesIn(pool).map((name) => claims.get(name)!);
    const lingering = random.pick(present.filter(lingers));
    if (lingering && random.chance(0.5)) return letGo(lingering);
    const living = present.filter((claim) => !isPermanent(claim) && !isTerminating(claim));
    const toMend = random.pick(living.filter(isInvalid));
    if (toMend && random.chance(0.1)) return patch(toMend, { spec: { pool: pool.name, hostname: null } });
    const toSpoil = random.pick(living);
    if (toSpoil && random.chance(0.1)) return patch(toSpoil, { spec: random.pick(invalidSpecs(pool)) });
    if (present.filter(isTerminating).length >= MAX_TERMINATING) return;
    const leaving =
      living.find((claim) => isImpatient(claim) && !served(claim)) ??
      random.pick(living.filter((claim) => served(claim) || isInvalid(claim)));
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
    createPools: () =>
      plane.apply(
        ...POOLS.map(({ name, cidr }) => ({
          apiVersion: API_VERSION,
          kind: 'IPPool',
          metadata: { name },
          spec: { cidr },
        })),
      ),

    /** Resolves once the permanent claims are served, and those of the first two pools have then been made invalid. */
    async begin(signal: AbortSignal): Promise<void> {
      await Promise.all(POOLS.map((pool) => create({ name: namesIn(pool)[0] }, { pool: pool.name })));
      const allServed = () => POOLS.every((pool) => served(claims.get(namesIn(pool)[0]!)));
      await waitFor('the first claims to be served', allServed, signal);
      for (const [index, pool] of POOLS.slice(0, 2).entries()) {
        await plane.request('PATCH', `${PATHS.claim}/${namesIn(pool)[0]}`, { spec: invalidSpecs(pool)[index] });
      }
    },

    /** Creates, spoils, mends and deletes claims for as long as `goOn` holds. */
    async churn(goOn: () => boolean, signal: AbortSignal): Promise<void> {
      while (goOn()) {
        if (!isPaused) stepping = step(random.pick(POOLS)!);
        await Promise.all([stepping, sleep(STEP_MS, signal)]);
      }
    },

    /** Resolves with the undo once no write of the churn is on its way. */
    async pause(): Promise<() => void> {
      isPaused = true;
      await stepping;
      return () => (isPaused = false);
    },

    /**
     * Deletes the invalid claims, and gives the operator the room and the time to serve the rest. Whether it did is for the
     * checker to say.
     */
    async settle(signal: AbortSignal): Promise<void> {
      const list = async (path: string) =>
        (await plane.request<List>('GET', path)).items.filter(({ metadata }) => metadata.name !== MARKER);
      // Progress renews the time, so that a slow machine is not taken for a stuck operator.
      let [fewest, deadline] = [Infinity, Infinity];
      for (; performance.now() < deadline; await sleep(100, signal)) {
        const [present, configMaps] = await Promise.all([list(PATHS.claim), list(PATHS.configMap)]);
        const going = present.filter((claim) => isTerminating(claim) || isInvalid(claim));
        const unsettled = present.filter((claim) => going.includes(claim) || !isServed(claim, configMaps)).length;
        if (unsettled === 0) return;
        if (unsettled < fewest) [fewest, deadline] = [unsettled, performance.now() + PATIENCE_MS];
        await Promise.all([
          ...going.filter(lingers).map(letGo),
          ...going.filter((claim) => !isTerminating(claim)).map(remove),
        ]);
        if (going.length === 0) await makeRoom(present);
      }
    },
  };
}
