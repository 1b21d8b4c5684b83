import type { ControlPlane, RequestRecord } from '@keelson/testing';
import type { History } from './history.js';
import { FENCE_FILE } from './install.js';
import { isLeaderWork, termOf, type LateWrites } from './late-writes.js';
import type { LateWrite, Note } from './notes.js';
import { OPERATOR, PATHS } from './objects.js';
import type { Random } from './random.js';
import type { Replica } from './replica.js';
import { poll, sleep, waitFor } from './wait.js';

export interface Scene {
  readonly plane: ControlPlane;
  readonly history: History;
  readonly replicas: readonly Replica[];
  readonly leader: Replica;
  /** A replica that runs with `onFailure: 'retry'`. */
  readonly retrying: Replica;
  readonly lateWrites: LateWrites;
  readonly random: Random;
  readonly signal: AbortSignal;
  /** Whether a later term than the leader's has begun. */
  isDeposed(): boolean;
  note(note: Note): void;
}

const takeover = ({ leader, isDeposed, signal }: Scene) => waitFor(`a successor to ${leader.name}`, isDeposed, signal);

/** Lets the old leader's work back in at any point of its successor's start. */
async function takeoverAndAWhile(scene: Scene): Promise<void> {
  await takeover(scene);
  await sleep(scene.random.between(0, 400), scene.signal);
}

export const allUp = (replicas: readonly Replica[], signal: AbortSignal): Promise<true> =>
  waitFor('every replica to be up', () => replicas.every(({ isUp }) => isUp) || undefined, signal);

/** The faults that end a term. Each resolves once it has, and the fault is lifted. */
export const STRIKES = {
  async SIGTERM(scene) {
    await scene.leader.end('SIGTERM');
    await takeover(scene);
  },

  async SIGKILL(scene) {
    await scene.leader.end('SIGKILL');
    await takeover(scene);
  },

  async SIGSTOP(scene) {
    const resume = scene.leader.pause();
    await takeoverAndAWhile(scene);
    resume();
  },

  async partition(scene) {
    const { proxy } = scene.leader;
    const silence = proxy.blackHole({});
    await takeoverAndAWhile(scene);
    silence.clear();
    proxy.resetConnections();
  },

  /** What only the fence can stop: writes that reach the server when their sender is dead and another leads. */
  async 'held writes'(scene) {
    const { leader, isDeposed, lateWrites, signal, note } = scene;
    const held: RequestRecord[] = [];
    const hold = leader.proxy.holdRequest((request) => {
      const showsAddress = isLeaderWork(request) && /\/ipclaims\/[^/]+\/status|\/configmaps/.test(request.path);
      return showsAddress && !isDeposed() && held.push(request) > 0;
    });
    await poll(() => held.length >= 3 || isDeposed(), 1_000, signal);
    await leader.end('SIGKILL');
    await takeoverAndAWhile(scene);
    const successor = lateWrites.workOfLatestTerm()?.write;
    hold.release();
    await poll(() => held.every(({ status }) => status), 2_000, signal);
    for (const { method, path, headers, status } of held) {
      const term = termOf(headers);
      const successorAtWork = successor !== undefined && termOf(successor.headers) !== term;
      note({ kind: 'late write', request: `${method} ${path}`, term, outcome: outcomeOf(status), successorAtWork });
    }
  },

  /** Under `'fail'`, a start in an outage is meant to fail. Under `'retry'` it is not, so that replica starts in this one. */
  async 'API server restart'({ plane, replicas, retrying, lateWrites, signal, note }) {
    await allUp(replicas, signal);
    await plane.stopApiServer();
    await retrying.end('SIGKILL');
    await plane.startApiServer();
    lateWrites.forget();
    note({ kind: 'API server restarted' });
  },

  /** The replicas go on, and have all seen the old Lease, so the numbers must go on too. */
  async 'reinstall under running replicas'(scene) {
    await allUp(scene.replicas, scene.signal);
    await deleteFence(scene);
    await deleteLease(scene);
    await scene.plane.apply(FENCE_FILE);
    await takeover(scene);
  },

  /** Nothing is left of the old Lease but the server's frozen copy, whose number no new replica can know. */
  async 'reinstall with all replicas stopped'(scene) {
    const { plane, history, replicas, lateWrites, signal, note } = scene;
    await allUp(replicas, signal);
    await deleteFence(scene);
    const undos = await Promise.all(replicas.map((replica) => replica.takeDown()));
    note({ kind: 'all replicas stopped', lease: history.lease()!.metadata.uid });
    await deleteLease(scene);
    await waitFor('the Lease to go', () => !history.lease(), signal);
    lateWrites.forget();
    await plane.apply(FENCE_FILE);
    for (const undo of undos) undo();
  },
} satisfies Record<string, (scene: Scene) => Promise<void>>;

export type Strike = keyof typeof STRIKES;

const outcomeOf = (status = 500): LateWrite['outcome'] =>
  status === 403 ? 'fenced off' : status < 300 ? 'admitted' : 'failed';

/** Resolves once the server has unloaded the policy, which is when its copy of the Lease freezes. */
async function deleteFence({ plane, lateWrites, signal, note }: Scene): Promise<void> {
  const { write } = await waitFor('a write of the leader', () => lateWrites.workOfLatestTerm(), signal);
  note({ kind: 'fence deleted' });
  await plane.kubectl(['delete', '--filename', FENCE_FILE]);
  await waitFor('the fence to be unloaded', async () => !(await lateWrites.isFenceLoaded(write, signal)), signal);
}

const deleteLease = ({ plane }: Scene) => plane.request('DELETE', `${PATHS.lease}/${OPERATOR}`);

/** Only a restart gives the server a live copy of the Lease again. Until then, no fault may need the fence. */
const afterReinstall: Strike[] = ['SIGTERM', 'SIGKILL', 'SIGTERM', 'API server restart', 'SIGTERM', 'held writes'];
const REINSTALLS: Strike[][] = [
  ['reinstall under running replicas', ...afterReinstall],
  // The terms before it raise the frozen number above those of the terms that follow.
  ['SIGTERM', 'SIGTERM', 'SIGTERM', 'SIGTERM', 'reinstall with all replicas stopped', ...afterReinstall],
];

/**
 * Deals rounds of strikes, each of which is played to its end. First one of each, so that a short run meets them all. Then
 * mostly SIGTERM, which wastes no time on an expiry.
 */
export function* dealRounds(random: Random): Generator<readonly Strike[], never> {
  const slow: Strike[][] = [['SIGKILL'], ['SIGSTOP'], ['partition'], ['held writes']];
  yield* random.shuffle([...slow, ...REINSTALLS]);
  const hand = [...slow, ...Array<Strike[]>(12).fill(['SIGTERM'])];
  const deck: Strike[][] = [...hand, ...hand, ...hand, ...hand, ['API server restart']];
  for (;;) yield* random.shuffle([...deck, random.pick(REINSTALLS)!]);
}
