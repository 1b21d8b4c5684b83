import { isOutage, Secret, type Client } from '@keelson/client';
import { backoffDelay, pause, type Telemetry } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { rotationTiming, type SelfManagedCertificates } from '../options.js';
import type { Routes } from '../routes.js';
import { AuthorityStore } from './authority-store.js';
import { bundleHolders } from './bundle-holders.js';
import { Keeper } from './keeper.js';
import type { CertificateSink, CertificateSource } from './source.js';

export interface SelfManagedOptions extends SelfManagedCertificates {
  readonly name: string;
  readonly host: string | undefined;
  readonly client: Client;
  readonly routes: Routes;
  readonly telemetry: Telemetry;
}

const PROPAGATION_POLLS = 6;
const START_PATIENCE_MS = 120_000;
const START_BACKOFF = { initialMs: 200, maxMs: 5_000, jitter: 0.2 };

export function createSelfManagedSource(options: SelfManagedOptions): CertificateSource {
  const { name, client, routes, telemetry } = options;
  const { clock, log } = telemetry;
  const { validityMs, pollIntervalMs } = rotationTiming(options);
  const secretName = `${name}-webhook-certificates`;
  const holders = () => bundleHolders(name, routes.declarations());
  const explain = (cause: unknown) =>
    new Error(`cannot keep the webhook certificates in the Secret ${secretName}: ${toError(cause).message}`, { cause });

  async function createKeeper(sink: CertificateSink, signal: AbortSignal): Promise<Keeper> {
    const namespace = options.namespace ?? (await client.defaultNamespace({ signal }));
    return new Keeper({
      name,
      namespace,
      hosts: hostsToCover(options, namespace),
      validityMs,
      propagationMs: PROPAGATION_POLLS * pollIntervalMs,
      store: new AuthorityStore({ namespace, name: secretName }, log),
      holders: holders(),
      sink,
      telemetry,
    });
  }

  async function maintain(keeper: Keeper, sink: CertificateSink, signal: AbortSignal): Promise<void> {
    const scoped = client.derive({ signal });
    for (;;) {
      await pause(pollIntervalMs, signal, clock);
      if (signal.aborted) return;
      await keeper.pass(scoped).catch((error) => sink.setTrouble(explain(error)));
    }
  }

  return {
    access() {
      if (routes.byPath.size === 0) return [];
      const namespaces = options.namespace ? [options.namespace] : 'own';
      return [
        { resource: Secret, verbs: ['get', 'create', 'patch'], names: [secretName], namespaces },
        ...holders().map((holder) => ({ resource: holder.resource, verbs: ['get', 'patch'], names: [holder.name] })),
      ];
    },

    async load(signal, sink) {
      const giveUpAt = clock.now() + START_PATIENCE_MS;
      for (let attempt = 1; ; attempt++) {
        try {
          const keeper = await createKeeper(sink, signal);
          await keeper.pass(client.derive({ signal }));
          return (running) => maintain(keeper, sink, running);
        } catch (error) {
          if (!isOutage(error) || clock.now() >= giveUpAt) throw explain(error);
          sink.setTrouble(explain(error));
        }
        await pause(backoffDelay(START_BACKOFF, attempt), signal, clock);
        signal.throwIfAborted();
      }
    },
  };
}

function hostsToCover({ name, host, hosts = [] }: SelfManagedOptions, namespace: string): string[] {
  const services = [`${name}-webhook`, `${name}-conversion`].map((service) => `${service}.${namespace}.svc`);
  const bound = host === undefined || host === '0.0.0.0' || host === '::' ? [] : [host];
  return [...new Set([...services, ...bound, ...hosts])];
}
