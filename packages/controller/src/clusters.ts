import type { Informers } from '@keelson/cache';
import type { MultiClusterCache } from '@keelson/cache/internal';
import {
  createClient,
  Namespace,
  type Client,
  type ClientOptions,
  type ClosableClient,
  type Namespaces,
} from '@keelson/client';
import { namespacesOption } from '@keelson/client/internal';
import { pause, type Group, type Runnable, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, ownMetrics, toError, type ComponentReporter } from '@keelson/lifecycle/internal';
import { createControllerSet, type Context, type Controllers, type ControllerSetHost } from './controller-set.js';
import { createEventRecorder, type EventRecorder } from './events/recorder.js';

export interface ClusterOptions {
  /** A path, `{ text }`, or a client-node `KubeConfig`. */
  readonly kubeconfig: NonNullable<ClientOptions['kubeconfig']>;
  /** For its informers and controllers that name none. The manager's do not apply here. @defaultValue 'all' */
  readonly namespaces?: Namespaces;
}

/** A cluster other than the one that holds the Lease. */
export interface Cluster<Term extends { readonly shard?: object }> extends Controllers<Term> {
  readonly name: string;
  /** As the manager's own, its writes show in the cache at once, and are refused while a lost term's work settles. */
  readonly client: Client;
  readonly cache: Informers;
  /** Drains its controllers, and frees its name, informers and connections. It deletes nothing, and no clean-up runs. */
  remove(): Promise<void>;
}

export interface ClustersHost extends Pick<ControllerSetHost, 'operator' | 'groups'> {
  readonly cache: MultiClusterCache;
  /** Where each cluster's health check runs. */
  readonly runnables: Pick<Group<Context>, 'add'>;
  readonly telemetry: Telemetry;
  /** Throws to keep a write of a cluster's `client` back. */
  guard(): void;
}

const HEALTH_PERIOD_MS = 5_000;

export function createClusters<Term extends { readonly shard?: object }>(host: ClustersHost) {
  const { operator, groups, guard } = host;
  const open = new Set<{ readonly client: ClosableClient; readonly recorder: EventRecorder }>();

  function cluster(name: string, options: ClusterOptions): Cluster<Term> {
    checkOptions('cluster', { name }, { name: option.required(option.text) });
    // With no kubeconfig, a client would reach the operator's own cluster.
    const given = option.required(option.rule('a path, { text } or a KubeConfig', Boolean));
    checkOptions(`cluster "${name}"`, options, { kubeconfig: given, namespaces: namespacesOption });
    const metrics = ownMetrics(host.telemetry.metrics);
    const telemetry = { ...host.telemetry, metrics, log: host.telemetry.log.child({ cluster: name }) };
    const client = createClient({ name: operator, kubeconfig: options.kubeconfig, telemetry });
    const health = host.runnables.add(healthCheck(name, client, telemetry), { onFailure: 'retry' });

    let recorderStatus: ComponentReporter | undefined;
    const component: Telemetry['status']['component'] = (declaration) =>
      (recorderStatus = telemetry.status.component({ ...declaration, name: `${name}/${declaration.name}` }));
    const recorder = createEventRecorder({
      client,
      name: operator,
      telemetry: { ...telemetry, status: { ...telemetry.status, component } },
    });
    const cache = host.cache.addCluster(name, { client, namespaces: options.namespaces, telemetry });
    const controllers = createControllerSet<Term>({
      cache,
      operator,
      recorder,
      telemetry,
      groups,
      cluster: { name, client },
    });
    let removal: Promise<void> | undefined;

    const connection = { client, recorder };
    async function remove(): Promise<void> {
      await controllers.removeAll();
      await Promise.all([cache.remove(), recorder.stop()]);
      recorderStatus?.remove();
      await health.remove();
      client.close();
      metrics.removeAll();
      open.delete(connection);
    }
    function unlessRemoved<F extends (...args: never[]) => unknown>(declare: F): F {
      return ((...args) => {
        if (removal) throw new Error(`the cluster "${name}" has been removed`);
        return declare(...args);
      }) as F;
    }

    open.add(connection);
    return {
      name,
      client: client.derive({ guard }),
      cache: { informer: cache.informer },
      controller: unlessRemoved(controllers.controller),
      remove: () =>
        (removal ??= remove().catch((error: unknown) => {
          removal = undefined;
          throw error;
        })),
    };
  }

  return {
    cluster,
    stopEvents: () => Promise.all([...open].map(({ recorder }) => recorder.stop())),
    close: () => open.forEach(({ client }) => client.close()),
  };
}

/** Shows an outage even while nothing in the cluster is watched. Every user may read discovery. */
function healthCheck(name: string, client: Client, { clock }: Telemetry): Runnable<Context> {
  return {
    name: `cluster:${name}`,
    kind: 'cluster',
    background: true,
    async run({ signal, ready, degraded }) {
      while (!signal.aborted) {
        const trouble = await client
          .serves(Namespace, { signal, timeoutMs: HEALTH_PERIOD_MS })
          .then(() => undefined, toError);
        ready();
        degraded(trouble);
        await pause(HEALTH_PERIOD_MS, signal, clock);
      }
    },
  };
}
