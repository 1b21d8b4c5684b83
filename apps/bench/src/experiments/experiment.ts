import type { ControlPlane } from '@keelson/testing';
import type { Job } from '../contenders/protocol.js';
import type { Need } from '../data/seed.js';
import type { Connection, Launch, Report } from '../launch.js';
import type { Contender } from '../lineup.js';
import type { Sizes } from '../sizes.js';

export const MIB = 2 ** 20;

export interface Bench {
  readonly plane: ControlPlane;
  readonly sizes: Sizes;
  readonly runs: number;
  /** Whether lists are streamed. */
  readonly streaming: boolean;
  readonly launch: Launch;
  /** Keelson comes first. */
  readonly contenders: readonly [Contender, ...Contender[]];
  readonly queue: Contender;
  /** Shows a line of progress. */
  say(line: string): void;
  /** Whether a row was asked for. */
  wants(row: string): boolean;
  /** Takes one sample of each of these rows. */
  note(contender: Contender, samples: Record<string, number>): void;
}

/** Work that gives the samples of some rows. */
export interface Experiment {
  readonly rows: readonly string[];
  readonly needs: readonly Need[];
  run(bench: Bench): Promise<void>;
}

/** Every contender once in each run. The order rotates, so that none always follows the same other. */
export function interleave({ runs }: Bench, contenders: readonly Contender[]): { contender: Contender; run: number }[] {
  return Array.from({ length: runs }, (_, run) =>
    contenders.map((_, at) => ({ contender: contenders[(at + run) % contenders.length]!, run })),
  ).flat();
}

/** For work that is long, and made of so many steps that one run says much. */
export const fewerRuns = ({ runs }: Bench): number => Math.ceil(runs / 3);

/** Runs one job to its end. `whenReady` is for jobs that wait for their feed. */
export async function finish(
  { launch }: Bench,
  contender: Contender,
  job: Job,
  { whenReady, ...connection }: Connection & { whenReady?: () => void } = {},
): Promise<Report> {
  await using running = launch(contender, job, connection);
  if (whenReady) await running.reached('ready').then(whenReady);
  return await running.reached('done');
}
