import type { ControlPlane } from '@keelson/testing';
import type { Random } from '../random.js';
import type { Replica } from '../replica.js';
import { poll, sleep } from '../wait.js';

export interface Scene {
  readonly plane: ControlPlane;
  readonly replicas: readonly Replica[];
  readonly victim: Replica;
  readonly random: Random;
  readonly signal: AbortSignal;
  /** The policies and their bindings. */
  readonly fence: readonly object[];
  /** The count that the run was started with. */
  readonly shards: number;
  /** Resolves when the group is at rest with all replicas but that many. */
  atRest(missing?: number): Promise<void>;
  /** Replaces one replica after another. With 0, the new ones are unsharded. */
  rollOut(shards: number): Promise<void>;
  addToEveryQueue(): Promise<unknown>;
  /** Marks the victim's writes as held up by the run, and with `hold` keeps them back. Returns the undo. */
  disturb(options: { readonly hold: boolean }): () => void;
}

const WATCH = { watch: true, path: /\/tickets/ };

const takeoverAndAWhile = ({ atRest, random, signal }: Scene) =>
  atRest(1).then(() => sleep(random.between(0, 800), signal));

/** Told of each change that it missed, a receiver would make passes on outdated tickets, which mend a wrong counter by accident. */
function expireWatch({ proxy }: Replica): void {
  proxy.reset(WATCH).clear();
  proxy.inject({ ...WATCH, times: 1 }, { status: 410, body: { kind: 'Status', code: 410, reason: 'Expired' } });
}

export const STRIKES = {
  SIGTERM: ({ victim }) => victim.end('SIGTERM'),
  SIGKILL: ({ victim }) => victim.end('SIGKILL'),

  /** The receivers have listed the shards, and their watches never tell them what the last holder did after that. */
  async 'SIGTERM behind held watches'(scene) {
    const others = scene.replicas.filter((replica) => replica !== scene.victim);
    const holds = others.map(({ proxy }) => proxy.holdReply(WATCH));
    const lists = others.map(({ proxy }) => proxy.holdReply({ method: 'GET', watch: false, path: /\/tickets/ }));
    // The holder numbers a ticket in each of its queues while the lists are on their way, so that they arrive out of date.
    const outdateLists = async () => {
      await poll(() => lists.every(({ hits }) => hits > 0), 2_000, scene.signal);
      await scene.addToEveryQueue();
      await sleep(1_200, scene.signal);
    };
    const outdated = outdateLists().finally(() => lists.forEach((hold) => hold.release()));
    const [undo] = await Promise.all([scene.victim.takeDown(), outdated]);
    // Not until the group is at rest: with no watch, and lists that fail, it need never be.
    await sleep(1_500, scene.signal);
    others.forEach(expireWatch);
    holds.forEach((hold) => hold.release());
    await scene.atRest(1).finally(undo);
  },

  async 'scale down and up'(scene) {
    const undo = await scene.victim.takeDown();
    await takeoverAndAWhile(scene).finally(undo);
  },

  async SIGSTOP(scene) {
    const [undo, resume] = [scene.disturb({ hold: false }), scene.victim.pause()];
    await takeoverAndAWhile(scene).finally(resume);
    await sleep(500, scene.signal).finally(undo);
  },

  async partition(scene) {
    const { proxy } = scene.victim;
    const silence = proxy.blackHole({});
    await takeoverAndAWhile(scene);
    silence.clear();
    proxy.resetConnections();
  },

  async 'held writes'(scene) {
    const release = scene.disturb({ hold: true });
    await sleep(1_000, scene.signal);
    await scene.victim.end('SIGKILL');
    await scene.atRest();
    await sleep(1_000, scene.signal).finally(release);
  },

  'API server restart': ({ plane }) => plane.restartApiServer(),

  /** Only a restart gives the server a live copy of the Lease again. */
  async 'reinstall of the fence'({ plane, fence, victim, atRest, signal }) {
    await plane.kubectl(['delete', '--filename=-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: fence }),
    });
    await sleep(1_500, signal);
    await plane.apply(...fence);
    await victim.end('SIGTERM');
    await atRest();
    await plane.restartApiServer();
  },

  async 'resize and back'({ rollOut, shards }) {
    await rollOut(Math.ceil(shards / 2) + 1);
    await rollOut(shards);
  },

  async 'sharding off and on'({ rollOut, shards }) {
    await rollOut(0);
    await rollOut(shards);
  },
} satisfies Record<string, (scene: Scene) => Promise<void>>;

export type Strike = keyof typeof STRIKES;

/** First one of each, so that a short run meets them all. Then mostly those that waste no time on an expiry. */
export function* deal(random: Random): Generator<Strike, never> {
  const all = Object.keys(STRIKES) as Strike[];
  yield* random.shuffle(all);
  const quick: Strike[] = ['SIGTERM', 'SIGTERM', 'scale down and up', 'SIGKILL', 'held writes'];
  for (;;) yield* random.shuffle([...all, ...quick, ...quick, ...quick, ...quick]);
}
