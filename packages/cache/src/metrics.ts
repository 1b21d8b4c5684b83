import type { ComponentDetails, Metrics } from '@keelson/lifecycle';
import type { Partition } from './partition.js';
import type { Problems } from './problems.js';

const MAX_LISTED = 20;

/** What the status shows of an informer, beside its state. */
export function detailsOf(partitions: readonly Partition[], problems: Problems): ComponentDetails {
  const lastContact = lastContactOf(partitions);
  const failing = problems.list();
  const namespaces = partitions
    .flatMap(({ namespace: name, trouble }) => (name && trouble ? [{ name, message: trouble.message }] : []))
    .slice(0, MAX_LISTED);
  return {
    objects: sizeOf(partitions),
    ...(lastContact && { lastContact: new Date(lastContact).toISOString() }),
    ...(failing.length > 0 && { failing }),
    ...(namespaces.length > 0 && { namespaces }),
  };
}

/** Returns the undo. */
export function addGauges(metrics: Metrics, informer: string, partitions: () => readonly Partition[]): () => void {
  const series = (name: string, help: string) => ({ name: `keelson_informer_${name}`, help, labels: { informer } });
  const staleness = series('staleness_seconds', 'Time since an informer last heard from the API server.');
  const undos = [
    metrics.gauge(series('objects', 'Objects that an informer holds.'), () => sizeOf(partitions())),
    metrics.gauge(
      { ...staleness, combine: 'max' },
      () => (Date.now() - (lastContactOf(partitions()) ?? Date.now())) / 1_000,
    ),
  ];
  return () => undos.forEach((undo) => undo());
}

function sizeOf(partitions: readonly Partition[]): number {
  return partitions.reduce((size, { deltas }) => size + deltas.store.table.objects.size, 0);
}

/** Of the partition that has been silent longest. */
function lastContactOf(partitions: readonly Partition[]): number | undefined {
  const contacts = partitions.flatMap(({ reflector }) => reflector.lastContact ?? []);
  return contacts.length > 0 ? Math.min(...contacts) : undefined;
}
