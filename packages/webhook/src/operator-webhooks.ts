import type { Client, Declarations } from '@keelson/client';
import { pause, type Scope, type Telemetry } from '@keelson/lifecycle';
import type { ConversionWait } from './conversion-reach.js';
import type { WebhookServerOptions } from './options.js';
import { createWebhookServer } from './server.js';
import type { Webhooks } from './webhooks.js';

export type OperatorWebhookOptions = Pick<WebhookServerOptions, 'port' | 'host' | 'certificates'>;

interface Host {
  readonly name: string;
  readonly client: Client;
  readonly telemetry: Telemetry;
}

/** The webhook server as one part of an operator. It runs only if a route is declared. */
export function createOperatorWebhooks(options: OperatorWebhookOptions = {}, { name, client, telemetry }: Host) {
  const taken = ['name', 'client', 'telemetry'].find((key) => key in options);
  if (taken) throw new TypeError(`webhooks: unknown option "${taken}" (it uses the manager's)`);
  const server = createWebhookServer({ ...options, name, client, telemetry });
  const isUsed = () => server.routes().length > 0;
  let state: 'declaring' | 'sealed' | 'admitting' = 'declaring';

  function declaring(): Webhooks {
    if (state !== 'declaring') throw new Error('webhook routes must be declared before the manager starts');
    return server;
  }

  const routes: Webhooks = {
    validate: (...route) => declaring().validate(...route),
    mutate: (...route) => declaring().mutate(...route),
    convert: (...route) => declaring().convert(...route),
  };

  return {
    routes,
    seal: () => void (state === 'declaring' && (state = 'sealed')),
    access: () => (isUsed() ? server.access() : []),
    declaration: (): Declarations['webhooks'] =>
      isUsed()
        ? { port: server.port, routes: server.routes(), certificateDirectory: options.certificates?.directory }
        : undefined,
    async start(scope: Scope, wait: Pick<ConversionWait, 'access' | 'onUnreachable'>): Promise<void> {
      if (!isUsed()) return;
      await server.start(scope);
      await server.awaitConversion({ ...wait, client, signal: scope.signal });
    },
    open(): void {
      server.open();
      if (isUsed()) state = 'admitting';
    },
    /** Serves on until then, since Services go on routing to a pod for a while after its readiness has dropped. */
    async lingerUntil(time: number, signal: AbortSignal): Promise<void> {
      if (state === 'admitting') await pause(time - telemetry.clock.now(), signal, telemetry.clock);
    },
    stop: server.stop,
  };
}
