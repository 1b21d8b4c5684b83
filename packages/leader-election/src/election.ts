import type { Access, Client, Declarations } from '@keelson/client';
import { runsInPod } from '@keelson/client/internal';
import { onAbort, type Scope, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { leaseAccess } from './access.js';
import { createElector } from './lease-elector.js';
import type { ElectionOptions } from './options.js';
import { ShardGroup, type ShardingOptions, type ShardWork } from './shards/group.js';
import { createSoleElector } from './sole-elector.js';
import { serveTerms, type TermsOptions, type TermWork } from './terms.js';
import { resolveTimings } from './timings.js';

export interface LeaderElectionOptions extends ElectionOptions {
  /** The Lease's. @defaultValue the manager's name */
  readonly name?: string;
  /** Whether losing the Lease leads to another campaign, or stops the manager with an error. @defaultValue 'campaign' */
  readonly onLoss?: 'campaign' | 'stop';
}

export interface ElectionHost {
  readonly name: string;
  readonly client: Client;
  /** A program that names its own cluster, as a test does, acts alike on a laptop and in a CI pod. */
  readonly hasKubeconfig: boolean;
  readonly graceMs: number;
  readonly telemetry: Telemetry;
  readonly sharding: ShardingOptions | undefined;
  access(): readonly Access[];
}

export const electsLeader = (given: unknown, hasKubeconfig: boolean) =>
  given === undefined ? runsInPod() && !hasKubeconfig : given !== false;

function checkSharding(sharding: ShardingOptions, election: unknown, onLoss: unknown): void {
  const shards = option.rule(
    'a whole number from 1 to 1,024',
    (value) => !option.count(value) && (value as number) <= 1_024,
  );
  checkOptions('sharding', sharding, { shards: option.required(shards), maxPerReplica: option.count });
  if (election === false) throw new TypeError('sharding needs leaderElection, as the replicas share their Lease');
  if (onLoss === 'stop') throw new TypeError("sharding cannot go with onLoss: 'stop'");
}

/** What a manager's `leaderElection` option comes to, given or not. */
export function createElection(given: boolean | LeaderElectionOptions | undefined, host: ElectionHost) {
  const rule = option.rule('true, false or an object', (value) => !option.boolean(value) || !option.object(value));
  checkOptions('createManager', { leaderElection: given }, { leaderElection: rule });
  const { client, access, sharding, graceMs, telemetry } = host;
  const { onLoss, name = host.name, ...options } = Object(given) as LeaderElectionOptions;
  checkOptions('leaderElection', { onLoss }, { onLoss: option.oneOf('campaign', 'stop') });
  const taken = ['access', 'client', 'telemetry'].find((key) => key in options);
  if (taken) throw new TypeError(`leaderElection: unknown option "${taken}" (it uses the manager's)`);

  const byDefault = given === undefined;
  const elects = electsLeader(given, host.hasKubeconfig);
  if (sharding) checkSharding(sharding, given, onLoss);
  const group = elects && sharding && new ShardGroup({ ...options, client, name, access, telemetry }, sharding);
  const elector = group
    ? undefined
    : elects
      ? createElector({ ...options, client, name, access, telemetry })
      : createSoleElector({ client, name: host.name, telemetry });
  /** What it contends for once deployed. Manifests are generated outside a pod, where it may not elect. */
  const lease: Declarations['leaderElection'] =
    given === false
      ? undefined
      : {
          name,
          namespace: options.namespace,
          fence: options.fence ?? true,
          byDefault,
          ...(sharding && { sharded: true }),
        };
  const timings = resolveTimings(options);
  let guardOfWork: (() => void) | undefined;

  return {
    elects,
    /** A stall this long takes half of the time in which a leader has to renew. */
    dangerousStallMs: elects ? (timings.renewDeadlineMs - timings.retryPeriodMs) / 2 : Infinity,
    lease,
    access: () => (lease ? leaseAccess(lease) : []),
    /** Throws from the end of a term until its work has settled, for clients whose writes may be that work's. */
    guard: group ? group.guard : () => guardOfWork?.(),

    /** An author who never asked for an election has not granted its rights either. */
    async checkAccess(signal: AbortSignal): Promise<void> {
      if (!byDefault) return;
      await elector?.checkAccess(signal).catch((cause: Error) => {
        const fix =
          'generate and apply the manifests again, or set leaderElection: false if two replicas may work at once';
        throw new Error(`a manager in a pod elects a leader, but ${cause.message}: ${fix}`, { cause });
      });
    },

    serve(work: TermWork, scope: Scope & Pick<TermsOptions, 'drain'>, shards?: ShardWork): Promise<void> {
      if (group) return group.serve(work, shards!, { ...scope, graceMs, telemetry });
      const lead: TermWork['lead'] = (tenure, ending) => {
        const { signal } = tenure.term;
        guardOfWork = tenure.guard;
        onAbort(signal, () => {
          if (onLoss !== 'stop' || tenure.term.reason === 'stopped' || scope.signal.aborted) return;
          scope.report({ component: 'leader-election', error: signal.reason as Error, action: 'fail' });
        });
        return work.lead(tenure, ending).finally(() => (guardOfWork = undefined));
      };
      return serveTerms(elector!, { ...work, lead }, { ...scope, graceMs, telemetry });
    },
  };
}
