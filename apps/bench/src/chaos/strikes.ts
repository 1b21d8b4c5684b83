import type { ControlPlane, RequestRecord } from '@keelson/testing';
import type { Random } from './random.js';
import type { Replica } from './replica.js';
import { poll, sleep, waitFor } from './wait.js';

export interface Scene {
  readonly plane: ControlPlane;
  readonly leader: Replica;
  readonly random: Random;
  readonly signal: AbortSignal;
  /** Whether a later term than the leader's has begun. */
  isDeposed(): boolean;
  count(what: string, times?: number): void;
}

const takeover = ({ leader, isDeposed, signal }: Scene) => waitFor(`a successor to ${leader.name}`, isDeposed, signal);

/** Lets the old leader's work back in at any point of its successor's start. */
async function takeoverAndAWhile(scene: Scene): Promise<void> {
  await takeover(scene);
  await sleep(scene.random.between(0, 400), scene.signal);
}

/** The faults that end a term. Each resolves once it has, and the fault is lifted. */
export const STRIKES = {
  async SIGTERM(scene) {
    scene.leader.end('SIGTERM');
    await takeover(scene);
  },

  async SIGKILL(scene) {
    scene.leader.end('SIGKILL');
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
    const { leader, isDeposed, signal, count } = scene;
    const held: RequestRecord[] = [];
    const hold = leader.proxy.holdRequest((request) => {
      const showsAddress = request.method !== 'GET' && /\/ipclaims\/[^/]+\/status|\/configmaps/.test(request.path);
      return showsAddress && !isDeposed() && held.push(request) > 0;
    });
    await poll(() => held.length >= 3 || isDeposed(), 1_000, signal);
    leader.end('SIGKILL');
    await takeoverAndAWhile(scene);
    hold.release();
    await poll(() => held.every(({ status }) => status), 2_000, signal);
    count('late writes sent', held.length);
    count('late writes fenced off', held.filter(({ status }) => status === 403).length);
  },

  'API server restart': ({ plane }) => plane.restartApiServer(),
} satisfies Record<string, (scene: Scene) => Promise<void>>;

export type Strike = keyof typeof STRIKES;

/** First one of each, so that a short run meets them all. Then mostly SIGTERM, which wastes no time on an expiry. */
export function* dealStrikes(random: Random): Generator<Strike, never> {
  yield* random.shuffle(Object.keys(STRIKES) as Strike[]);
  const hand: Strike[] = ['SIGKILL', 'SIGSTOP', 'partition', 'held writes', ...Array<Strike>(12).fill('SIGTERM')];
  for (;;) yield* random.shuffle<Strike>([...hand, ...hand, ...hand, ...hand, 'API server restart']);
}
