import { isSameLayout, type Entry, type GroupRecord, type Layout, type Seat } from './record.js';

/** The layout that every member asks for, if that is not the record's. Those that are leaving have no say. */
export function nextLayout({ layout, members }: GroupRecord): Layout | undefined {
  const [first, ...others] = [...members.values()].filter((entry) => entry && !entry.leaving) as Entry[];
  return first && !isSameLayout(first, layout) && others.every((other) => isSameLayout(other, first))
    ? first
    : undefined;
}

/**
 * Who should hold what. It depends on the record alone, so every member finds the same, and goes on finding the same while the
 * moves are made. Shares differ by one shard at most, and a shard stays where it is unless its holder has too many.
 */
export function assign(record: GroupRecord): Map<Seat, string> {
  const { layout, members, seats } = record;
  const targets = new Map<Seat, string>();
  if (nextLayout(record)) return targets;
  const candidates = [...members]
    .filter(([, entry]) => entry && !entry.leaving && entry.key === layout.key)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([id, entry]) => {
      const takes = (seat: Seat) => !entry!.avoids?.includes(seat);
      const holds = [...seats].flatMap(([seat, { member }]) =>
        member === id && seat !== 'leader' && takes(seat) ? seat : [],
      );
      return { id, max: entry!.max ?? Infinity, takes, holds, share: 0, given: 0 };
    });
  type Candidate = (typeof candidates)[number];
  const give = (seat: number, candidate: Candidate | undefined) =>
    candidate && targets.set(seat, candidate.id) && candidate.given++;

  // An odd shard goes to a member that has it already.
  const rank = ({ share, holds }: Candidate) => 2 * share + (holds.length > share ? 0 : 1);
  for (let left = layout.count; left > 0; left--) {
    const next = lowest(
      candidates.filter(({ share, max }) => share < max),
      rank,
    );
    if (next) next.share++;
  }
  for (const candidate of candidates)
    for (const seat of candidate.holds.slice(0, candidate.share)) give(seat, candidate);
  for (let seat = 0; seat < layout.count; seat++) {
    if (targets.has(seat)) continue;
    const willing = candidates.filter(({ takes, given, max }) => takes(seat) && given < max);
    const holder = willing.find(({ holds }) => holds.includes(seat));
    give(seat, willing.find(({ given, share }) => given < share) ?? holder ?? lowest(willing, ({ given }) => given));
  }
  const leaders = candidates.filter(({ takes }) => takes('leader'));
  const leader = leaders.find(({ id }) => id === seats.get('leader')!.member) ?? leaders[0];
  return leader ? targets.set('leader', leader.id) : targets;
}

/** The first of those with the lowest rank. */
function lowest<T>(items: readonly T[], rank: (item: T) => number): T | undefined {
  return items.reduce<T | undefined>(
    (best, item) => (best === undefined || rank(item) < rank(best) ? item : best),
    undefined,
  );
}
