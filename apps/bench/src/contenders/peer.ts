import { digest, indexValue, type Item } from './digest.js';
import { cpuMicros, peakBytes, tell, type Job } from './protocol.js';

/** A Node contender's cache, so that both are measured by the same code. go/work.go does the same in Go. */
export interface Peer {
  /** Resolves when the cache has synced. */
  start(): Promise<void>;
  list(): readonly Item[];
  get(key: { namespace?: string; name: string }): Item | undefined;
  lookUp(value: string): readonly Item[];
  onUpdate(handle: (object: Item) => void): void;
  /** From the start on, writes the job's name into the status of each object. */
  writeStatuses(): void;
}

/** Reads every object through the index. */
export function digestOf(peer: Peer): string {
  return digest([...new Set(peer.list().map(indexValue))].flatMap((value) => peer.lookUp(value)));
}

export async function sync(peer: Peer, { reads }: Job): Promise<void> {
  await peer.start();
  const used = { cpuMicros: cpuMicros(), peakBytes: peakBytes() };
  if (reads) read(peer, reads); // Warm-up, so that compiling the loop is not what is timed.
  tell('done', { ...used, readMicros: reads && read(peer, reads), digest: digestOf(peer) });
}

function read(peer: Peer, reads: number): number {
  const keys = peer.list().map(({ metadata: { namespace, name } }) => ({ namespace, name }));
  const began = performance.now();
  for (let i = 0; i < reads; i++) {
    // A prime stride, so that neighbours in memory are not read in turn.
    if (!peer.get(keys[(i * 7919) % keys.length]!)) throw new Error('a cached read found nothing');
  }
  return ((performance.now() - began) * 1_000) / reads;
}

export async function watch(peer: Peer, { lastVersion }: Job): Promise<void> {
  let seen = 0;
  let began = 0;
  peer.onUpdate((object) => {
    if (++seen === 1) began = cpuMicros();
    if (object.metadata.resourceVersion !== lastVersion) return;
    tell('done', { cpuMicros: cpuMicros() - began, seen, digest: digestOf(peer) });
  });
  await peer.start();
  tell('ready');
}

export async function reconcile(peer: Peer, { name, count, warmUp }: Job): Promise<void> {
  let written = 0;
  let began = 0;
  peer.onUpdate((object) => {
    if (object.status?.revision !== name) return;
    if (++written === warmUp) began = cpuMicros();
    if (written === count) tell('done', { cpuMicros: cpuMicros() - began, digest: digestOf(peer) });
  });
  peer.writeStatuses();
  await peer.start();
}
