const FULL = {
  widgets: 20_000,
  pods: 10_000,
  /** The namespaces that some experiments keep to. They are part of the two totals. */
  tiny: 50,
  small: 1_000,
  batch: 2_000,
  long: 8_000,
  owners: 1_000,
  namespaces: 500,
  reads: 100_000,
  events: 30_000,
  manyObjects: 100_000,
  sharded: 50_000,
  manyKeys: 1_000_000,
  soakEvents: 1_000_000,
  soakPasses: 100_000,
  soakTerms: 200,
};

export type Sizes = typeof FULL;

export function scaledSizes(scale: number): Sizes {
  const scaled = Object.entries(FULL).map(([name, size]) => [name, Math.max(5, Math.round(size * scale))]);
  return Object.fromEntries(scaled) as Sizes;
}
