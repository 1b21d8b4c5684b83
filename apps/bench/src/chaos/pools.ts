export interface Pool {
  readonly name: string;
  readonly cidr: string;
  /** Spelt out, so that the checker needs none of the operator's arithmetic. */
  readonly addresses: readonly string[];
  /** How many claims the workload keeps on it, terminating ones included. */
  readonly claims: number;
}

const addresses = (length: number, spell: (index: number) => string) => Array.from({ length }, (_, i) => spell(i));

/** `narrow` is the upper half of `wide`. Each family has one claim more than it has addresses, so one always waits. */
export const POOLS: readonly Pool[] = [
  { name: 'wide', cidr: '10.0.0.0/28', addresses: addresses(16, (i) => `10.0.0.${i}`), claims: 11 },
  { name: 'narrow', cidr: '10.0.0.8/29', addresses: addresses(8, (i) => `10.0.0.${8 + i}`), claims: 6 },
  { name: 'six', cidr: 'fd00::10/125', addresses: addresses(8, (i) => `fd00::1${i}`), claims: 9 },
];
