import type { ControlPlane } from '@keelson/testing';

export const NAMESPACE = 'numbering-system';
const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/numbering`;

interface Lease {
  readonly metadata: { readonly annotations?: Record<string, string> };
  readonly spec: { readonly holderIdentity?: string };
}

/** The Lease, as of the latest look. */
export class Group {
  /** How often a shard was seen to have passed to another process. */
  moves = 0;
  /** For each term of a shard, how many shards there were. */
  readonly counts = new Map<number, number>();
  /** How many shards each member has. */
  shares: number[] = [];
  isFull = false;
  readonly #holders = new Map<string, string>();

  async look(plane: ControlPlane): Promise<void> {
    const lease = await plane.request<Lease>('GET', LEASE).catch(() => undefined);
    if (!lease) return;
    const { holderIdentity } = lease.spec;
    [this.shares, this.isFull] = [[], Boolean(holderIdentity)];
    if (holderIdentity !== 'keelson.dev/shards') return;
    const annotations = Object.entries(lease.metadata.annotations ?? {});
    const shards = annotations.filter(([name]) => /^shard\.keelson\.dev\/\d+$/.test(name));
    const shares = new Map(
      annotations.flatMap(([name]) => (name.startsWith('member.') ? [[name.split('/')[1]!, 0]] : [])),
    );
    for (const [name, value] of shards) {
      const [term, member] = value.split(' ') as [string, string];
      this.isFull &&= term !== '-';
      if (term === '-') continue;
      if ((this.#holders.get(name) ?? member) !== member) this.moves++;
      this.#holders.set(name, member);
      this.counts.set(Number(term), shards.length);
      shares.set(member, (shares.get(member) ?? 0) + 1);
    }
    this.shares = [...shares.values()];
  }

  /** Whether that many replicas share everything evenly, or a sole leader has it. */
  isAtRest(replicas: number, isSharded: boolean): boolean {
    const { shares } = this;
    if (!isSharded) return this.isFull && shares.length === 0;
    return this.isFull && shares.length === replicas && Math.max(...shares) - Math.min(...shares) <= 1;
  }
}
