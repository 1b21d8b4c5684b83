import { createHash } from 'node:crypto';

export interface Random {
  /** A whole number from `min` to `max`, both included. */
  between(min: number, max: number): number;
  chance(probability: number): boolean;
  pick<T>(items: readonly T[]): T | undefined;
  shuffle<T>(items: readonly T[]): T[];
}

/** Each stream of a seed is a sequence of its own, so how fast one is used up does not change another. */
export function createRandom(seed: number, stream: string): Random {
  let drawn = 0;
  const next = () => createHash('sha256').update(`${seed}/${stream}/${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (min: number, max: number) => min + Math.floor(next() * (max - min + 1));
  return {
    between,
    chance: (probability) => next() < probability,
    pick: (items) => items[between(0, items.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
