import type { Access, KubeObject } from '@keelson/client';
import type { WebhookDeclaration } from '@keelson/client/internal';
import { linkSignals, type Scope } from '@keelson/lifecycle';
import {
  abortError,
  resolveTelemetry,
  toError,
  trackComponent,
  type ComponentReporter,
} from '@keelson/lifecycle/internal';
import { createFileSource } from './certificates/files.js';
import { expiryOf } from './certificates/key-pair.js';
import { createSelfManagedSource } from './certificates/self-managed.js';
import { awaitConversion, type ConversionWait } from './conversion-reach.js';
import type { Conversion } from './conversion.js';
import { createDispatcher, type Dispatcher } from './dispatcher.js';
import { Gate } from './gate.js';
import type { Listener } from './listener.js';
import { checkServerOptions, type WebhookServerOptions } from './options.js';
import { Routes } from './routes.js';
import type { Webhooks } from './webhooks.js';

export interface WebhookServer extends Webhooks, AsyncDisposable {
  /** The port that was asked for, and once started, the one that is bound. */
  readonly port: number;
  routes(): WebhookDeclaration[];
  /** The rights that self-managed certificates need for these routes. */
  access(): Access[];
  /**
   * Resolves once the server listens. Conversion and `cacheFree` routes answer from then on, and the others wait at the
   * gate. `signal` aborts only the start: the server then serves until `stop()`. `overrun` cuts that stop's drain short.
   */
  start(scope?: Partial<Pick<Scope, 'signal' | 'overrun'>>): Promise<void>;
  /** For the start of a replica whose own lists may need its conversion. */
  awaitConversion(wait: ConversionWait): Promise<void>;
  /** Opens the gate. */
  open(): void;
  /** Gives requests in flight up to 10 s, then closes every connection and timer. Safe in any phase, and twice. */
  stop(): Promise<void>;
}

const DRAIN_MS = 10_000;
const EXPIRY = {
  name: 'keelson_webhook_certificate_expiry_timestamp_seconds',
  help: 'When the serving certificate expires.',
  combine: 'max',
} as const;

/** Reads no file and opens no socket until `start()`. */
export function createWebhookServer(options: WebhookServerOptions): WebhookServer {
  checkServerOptions(options);
  const { name, host, client, certificates = {} } = options;
  let { port = 9443 } = options;
  const telemetry = resolveTelemetry(options.telemetry);
  const routes = new Routes();
  const gate = new Gate(telemetry.clock);
  const source =
    certificates.directory === undefined
      ? createSelfManagedSource({ ...certificates, name, host, client: client!, routes, telemetry })
      : createFileSource(certificates.directory, telemetry);

  const stopping = new AbortController();
  let component: ComponentReporter | undefined;
  let dispatcher: Dispatcher | undefined;
  let listener: Listener | undefined;
  let overrun: AbortSignal | undefined;
  let trouble: Error | undefined;
  let maintained: Promise<void> | undefined;
  let started: Promise<void> | undefined;
  let stopped: Promise<void> | undefined;
  let expiresAt: number | undefined;
  let removeGauge: (() => void) | undefined;
  const details = () => (expiresAt ? { certificateExpiresAt: new Date(expiresAt).toISOString() } : {});

  function report(): void {
    if (stopping.signal.aborted) return;
    if (trouble) component?.set({ state: listener?.hasCertificate ? 'degraded' : 'retrying', error: trouble });
    else component?.set({ state: maintained && gate.isOpen ? 'running' : 'starting' });
  }

  async function start(signal: AbortSignal): Promise<void> {
    component = trackComponent(telemetry, { name: 'webhooks', kind: 'webhook', details });
    report();
    try {
      signal.throwIfAborted();
      // Loaded here, so that a program without webhooks never pays for the HTTPS server.
      const { Listener } = await import('./listener.js');
      dispatcher = createDispatcher(routes, gate, telemetry);
      listener = new Listener(dispatcher.answer, telemetry.log);
      const maintain = await source.load(signal, {
        present(pair) {
          listener!.present(pair);
          expiresAt = expiryOf(pair.cert);
          removeGauge ??= telemetry.metrics.gauge(EXPIRY, () => expiresAt! / 1_000);
        },
        setTrouble(error) {
          trouble = error;
          report();
        },
      });
      port = await listener.listen(port, host);
      signal.throwIfAborted();
      maintained = maintain(stopping.signal);
      telemetry.log.info({ port }, 'the webhook server is listening');
      report();
    } catch (error) {
      const wasAborted = signal.aborted;
      stopping.abort();
      await close();
      component.set(wasAborted ? { state: 'stopped' } : { state: 'failed', error: toError(error) });
      throw wasAborted ? signal.reason : error;
    }
  }

  async function close(): Promise<void> {
    gate.abandon();
    const cutOff = linkSignals(overrun);
    const cancelCutOff = telemetry.clock.setTimer(DRAIN_MS, cutOff.abort);
    await Promise.all([listener?.close(cutOff.signal), maintained]);
    cancelCutOff();
    cutOff.unlink();
    dispatcher?.close();
    removeGauge?.();
  }

  async function stop(): Promise<void> {
    stopping.abort(abortError('the webhook server has been stopped'));
    // A start that fails has cleaned up, and has told its own caller.
    await started?.catch(() => {});
    if (!maintained) return;
    component?.set({ state: 'stopping' });
    await close();
    component?.set({ state: 'stopped' });
  }

  function editableRoutes(): Routes {
    if (started) throw new Error('webhook routes must be declared before the server starts');
    return routes;
  }

  return {
    get port() {
      return port;
    },
    validate: (resource, handler, given) => editableRoutes().addAdmission('validating', resource, handler, given),
    mutate: (resource, handler, given) => editableRoutes().addAdmission('mutating', resource, handler, given),
    convert: (hub, spoke, conversion) =>
      editableRoutes().addConversion(hub, spoke, conversion as unknown as Conversion<KubeObject, KubeObject>),
    routes: () => routes.declarations(),
    access: () => source.access(),
    async start(scope = {}) {
      if (started) throw new Error('the webhook server can be started only once');
      overrun = scope.overrun;
      const link = linkSignals(scope.signal, stopping.signal);
      await (started = start(link.signal).finally(link.unlink));
    },
    awaitConversion: (wait) => awaitConversion(routes.declarations(), wait, telemetry),
    open() {
      gate.open();
      report();
    },
    stop: () => (stopped ??= stop()),
    [Symbol.asyncDispose]: () => (stopped ??= stop()),
  };
}
