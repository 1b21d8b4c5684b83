import type { ComponentDetails, Metrics } from '@keelson/lifecycle';
import type { Partition } from './partition.js';
import type { Problems } from './problems.js';

/** What the status shows of an informer, beside its state. */
export function detailsOf(partitions: readonly Partition[], problems: Problems): ComponentDetails {
  const lastContact = lastContactOf(partitions);
  const failing = problems.list();
  return {
    objects: sizeOf(partitions),
    ...(lastContact && { lastContact: new Date(lastContact).toISOString() }),
    ...(failing.length > 0 && { failing }),
  };
}

/** Returns the undo. */
export function addGauges(metrics: Metrics, informer: string, partitions: readonly Partition[]): () => void {
  const gauge = (series: string, help: string, read: () => number) =>
    metrics.gauge({ name: `keelson_informer_${series}`, help, labels: { informer } }, read);
  const undos = [
    gauge('objects', 'Objects that an informer holds.', () => sizeOf(partitions)),
    gauge('staleness_seconds', 'Time since an informer last heard from the API server.', () => {
      return (Date.now() - (lastContactOf(partitions) ?? Date.now())) / 1_000;
    }),
  ];
  return () => undos.forEach((undo) => undo());
}

function sizeOf(partitions: readonly Partition[]): number {
  return partitions.reduce((size, { mirror }) => size + mirror.store.table.objects.size, 0);
}

/** Of the partition that has been silent longest. */
function lastContactOf(partitions: readonly Partition[]): number | undefined {
  const contacts = partitions.flatMap(({ reflector }) => reflector.lastContact ?? []);
  return contacts.length > 0 ? Math.min(...contacts) : undefined;
}
