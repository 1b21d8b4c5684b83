import { createHash } from 'node:crypto';

const WORDS = 'api auth billing cart catalog edge events gateway ledger mail media orders search users web'.split(' ');

export type Dice = ReturnType<typeof createDice>;

/** Random values that depend on the seed alone, so that every run has the same objects. */
export function createDice(seed: string) {
  const bytes = createHash('shake256', { outputLength: 2_048 }).update(seed).digest();
  let at = 0;
  const take = (length: number) => bytes.subarray(at, (at += length));
  const between = (min: number, max: number) => min + (take(2).readUInt16BE() % (max - min + 1));
  const pick = <T>(choices: readonly T[]) => choices[between(0, choices.length - 1)]!;
  const hex = (length: number) => take(length / 2).toString('hex');
  return {
    between,
    pick,
    hex,
    word: () => pick(WORDS),
    oneIn: (odds: number) => between(1, odds) === 1,
    some: <T>(min: number, max: number, make: (index: number) => T) =>
      Array.from({ length: between(min, max) }, (_, index) => make(index)),
    uid: () => [8, 4, 4, 4, 12].map(hex).join('-'),
    time: () => new Date(Date.UTC(2026, 0, 1) + between(0, 65_535) * 61_000).toISOString().replace('.000', ''),
  };
}
