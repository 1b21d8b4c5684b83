import type { Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { planOf, type OperatorModule } from '../module.js';
import { borrow } from '../pool.js';
import { HARNESS_RULES, toManifests, type HarnessOptions } from '../start-operator.js';
import { World } from '../world.js';
import { Expectation } from './end-state.js';
import { describe, disturbancesOf, idOf, type Disturbance } from './faults.js';
import { Run, type Outcome, type Script, type Stage } from './run.js';

export interface ExploreOptions extends Script, HarnessOptions {
  readonly operator: OperatorModule;
  /** Runs only the faults whose id begins so: a finding's `fault`, to replay it, or a type such as `crash`. */
  readonly only?: string;
  /** Paths that may differ from run to run, such as `status.address`, or `Ticket.status.number` for one kind. */
  readonly ignore?: readonly string[];
  /** Gets a line for each run. @defaultValue writes it to standard error */
  onProgress?(line: string): void;
}

export interface Finding {
  /** Give it as `only` to run this fault alone. */
  readonly fault: string;
  /** The fault and what came of it, in plain words. */
  readonly message: string;
}

export interface Exploration {
  readonly runs: number;
  readonly findings: readonly Finding[];
}

/** The first also shows whether a settled operator writes when it is restarted. */
const UNDISTURBED: readonly Disturbance[] = [{ type: 'restart' }, { type: 'none' }, { type: 'none' }];
const MAX_PROBLEMS = 5;

/**
 * Runs a scenario undisturbed, and then once for each way in which it could be: a crash after each write, a lost reply, a
 * write that arrives late, a watch that lags, and an operator that is down. The calls of `createOnce` count as writes.
 * A run that ends differently is a finding.
 *
 * @example
 * const { findings } = await explore({ operator, scenario: ({ client, namespace }) => client.create(Ticket, ticket(namespace)) });
 * expect(findings).toEqual([]);
 */
export async function explore(options: ExploreOptions): Promise<Exploration> {
  checkOptions('explore', options, {
    ...HARNESS_RULES,
    operator: option.required(option.any),
    scenario: option.required(option.function),
    invariant: option.function,
    outside: option.object,
    only: option.text,
    ignore: option.array,
    onProgress: option.function,
    signal: option.signal,
  });
  const { operator: module } = options;
  const plan = planOf(module, options.settings);
  const loan = await borrow(plan.installation, toManifests(options.crds));
  const world = new World(loan.admin, module.crds, plan.declarations);
  loan.admin.observeWrites(({ resource }) => world.add(resource));
  return exploreOn({ module, plan, loan, world, script: options }, options).finally(loan.giveBack);
}

async function exploreOn(stage: Stage, options: ExploreOptions): Promise<Exploration> {
  const { only = '', ignore = [], onProgress = (line) => process.stderr.write(`${line}\n`) } = options;
  const findings: Finding[] = [];
  let runs = 0;

  async function run(
    fault: Disturbance,
    of: number | undefined,
    judge = (_: Outcome): string[] => [],
  ): Promise<Outcome> {
    const outcome = await new Run(stage, fault).execute();
    const problems = [...outcome.problems, ...judge(outcome)];
    const more = problems.length > MAX_PROBLEMS ? `; and ${problems.length - MAX_PROBLEMS} more` : '';
    const message = `${describe(fault)}: ${problems.slice(0, MAX_PROBLEMS).join('; ') || 'ok'}${more}`;
    if (problems.length > 0) findings.push({ fault: idOf(fault), message });
    onProgress(`explore ${++runs}${of ? `/${of}` : ''}: ${message}`);
    return outcome;
  }

  const usual: Outcome[] = [];
  for (const fault of UNDISTURBED) {
    usual.push(await run(fault, undefined));
    // Nothing can be compared with an operator that is wrong by itself.
    if (findings.length > 0) return { runs, findings };
  }
  const expectation = new Expectation(
    usual.map(({ state }) => state!),
    ignore,
  );
  const judge = ({ state, counts }: Outcome) =>
    state ? [...expectation.differencesOf(state), ...excessOf(counts, usual)] : [];

  const watched = stage.plan.declarations.access.filter(({ verbs }) => verbs.includes('watch'));
  const isWatched = (kind: Resource) => watched.some(({ resource }) => resourceName(resource) === resourceName(kind));
  const all = new Map(
    usual.flatMap((course) => disturbancesOf(course, isWatched)).map((fault) => [idOf(fault), fault]),
  );
  const faults = all.has(only) ? [all.get(only)!] : [...all.values()].filter((fault) => idOf(fault).startsWith(only));
  if (faults.length === 0 && !['none', 'restart'].includes(only)) {
    throw new Error(only ? `explore: this scenario has no fault "${only}"` : 'explore: the scenario changes nothing');
  }
  for (const fault of faults) await run(fault, UNDISTURBED.length + faults.length, judge);
  return { runs, findings };
}

function excessOf(counts: Outcome['counts'], usual: readonly Outcome[]): string[] {
  return [...counts].flatMap(([what, count]) => {
    const most = Math.max(...usual.map((outcome) => outcome.counts.get(what) ?? 0));
    return count > most ? `the operator ${what.replace(' ', ` ${count} `)}, and not ${most}` : [];
  });
}
