import { hostname } from 'node:os';
import {
  AlreadyExistsError,
  ApiError,
  isOutage,
  KubeEvent,
  NotFoundError,
  type Access,
  type Client,
  type Frozen,
  type KubeObject,
} from '@keelson/client';
import { realKindOf } from '@keelson/client/internal';
import { linkSignals, repeat, type Telemetry } from '@keelson/lifecycle';
import {
  checkOptions,
  option,
  resolveTelemetry,
  toError,
  trackComponent,
  type ComponentReporter,
} from '@keelson/lifecycle/internal';
import { SeriesTable, type Occurrence, type Series } from './series.js';

/** Records Events about one object. A call returns at once and never throws; trouble shows in the status. */
export interface Events {
  normal(reason: string, note: string): void;
  warning(reason: string, note: string): void;
}

export type Regarding = Pick<Frozen<KubeObject>, 'apiVersion' | 'kind'> & {
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly uid?: string };
};

export interface EventRecorder {
  /** `action` says what was being done. @defaultValue 'Reconcile' */
  about(object: Regarding, action?: string): Events;
  /** Sends what is waiting, for two seconds at most. Later Events are dropped. */
  stop(): Promise<void>;
  /** The rights that it needs. */
  access(): Access[];
}

export interface EventRecorderOptions {
  readonly client: Client;
  /** The Events' `reportingController`. */
  readonly name: string;
  readonly telemetry?: Partial<Telemetry>;
}

const MAX_SERIES = 10_000;
const MAX_WAITING = 12_000;
const MAX_NOTE_BYTES = 1_024;
const COUNT_UPDATE_MS = 60_000;
const STOP_FLUSH_MS = 2_000;

/** Sends Events through events.k8s.io/v1, one request at a time. */
export function createEventRecorder(options: EventRecorderOptions): EventRecorder {
  const required = { client: option.required(option.object), name: option.required(option.text) };
  checkOptions('createEventRecorder', options, { ...required, telemetry: option.object });
  const telemetry = resolveTelemetry(options.telemetry);
  const { clock } = telemetry;
  const closed = linkSignals();
  const client = options.client.derive({ signal: closed.signal });
  const reportingController = qualifiedName(options.name);
  const table = new SeriesTable(clock, MAX_SERIES);
  const waiting = new Map<string, Series>();
  let reporter: ComponentReporter | undefined;
  let sending: Promise<void> | undefined;
  let cancelUpdates: (() => void) | undefined;
  let stopping = false;

  function show(error?: Error): void {
    reporter ??= trackComponent(telemetry, { name: 'recorder:events', kind: 'recorder' });
    reporter.set(error ? { state: 'degraded', error } : { state: 'running' });
  }

  function enqueue(series: Series): void {
    if (waiting.size >= MAX_WAITING && !waiting.has(series.suffix))
      return show(new Error(`${MAX_WAITING} Events are waiting, so new ones are dropped`));
    waiting.set(series.suffix, series);
    sending ??= sendAll();
  }

  async function sendAll(): Promise<void> {
    for (const series of waiting.values()) {
      if (closed.signal.aborted) break;
      waiting.delete(series.suffix);
      await send(series).then(show, (error: unknown) => isNamespaceGone(error) || show(toError(error)));
    }
    sending = undefined;
  }

  async function send(series: Series): Promise<undefined> {
    const { count, lastObservedTime } = series;
    const event = toEvent(series, reportingController);
    const repeats = count > 1 ? { series: { count, lastObservedTime } } : {};
    const create = () => client.create(KubeEvent, { ...event, ...repeats });
    const update = () => client.patch(KubeEvent, event.metadata, repeats);
    series.sentCount = count;
    try {
      await (series.stored ? update() : create()).catch((error: unknown) => {
        // The server has expired it, or did store it when the reply was lost.
        if (series.stored && error instanceof NotFoundError) return create();
        if (error instanceof AlreadyExistsError) return count > 1 ? update() : undefined;
        throw error;
      });
      series.stored = true;
    } catch (error) {
      // The next round of counts sends it again.
      if (isOutage(error)) series.sentCount = 0;
      throw error;
    }
  }

  function updateCounts(): void {
    table.sweep().forEach(enqueue);
  }

  function record(object: Regarding, action: string, type: Occurrence['type'], reason: string, note: string): void {
    if (stopping) return;
    const { uid, namespace, name } = object.metadata;
    const series = table.count({
      regarding: { ...realKindOf(object), name, namespace, uid },
      type,
      action: clip(action, 128),
      reason: clip(reason, 128),
      note: clip(note, MAX_NOTE_BYTES),
    });
    cancelUpdates ??= repeat(COUNT_UPDATE_MS, updateCounts, clock);
    // The first two go out at once, and the count of any more once a minute.
    if (series.count <= 2) enqueue(series);
  }

  return {
    about: (object, action = 'Reconcile') => ({
      normal: (reason, note) => record(object, action, 'Normal', reason, note),
      warning: (reason, note) => record(object, action, 'Warning', reason, note),
    }),
    async stop() {
      stopping = true;
      cancelUpdates?.();
      updateCounts();
      const cancel = clock.setTimer(STOP_FLUSH_MS, () => closed.abort());
      await sending;
      cancel();
      reporter?.set({ state: 'stopped' });
    },
    access: () => [{ resource: KubeEvent, verbs: ['create', 'patch'] }],
  };
}

function toEvent({ first, suffix, eventTime }: Series, reportingController: string) {
  const { name, namespace = 'default' } = first.regarding;
  // An Event's name must be a DNS name, though that of a Role, say, need not be.
  const prefix =
    name
      .toLowerCase()
      .slice(0, 200)
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'event';
  const metadata = { name: `${prefix}.${suffix}`, namespace };
  return { ...first, metadata, eventTime, reportingController, reportingInstance: clip(hostname(), 128) };
}

/** The server takes only a name such as `shop` or `example.com/shop`. */
function qualifiedName(name: string): string {
  if (/^([a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/.test(name)) return name;
  return (
    name
      .slice(0, 63)
      .match(/[A-Za-z0-9]+/g)
      ?.join('-') ?? 'operator'
  );
}

/** Cuts to a number of bytes, between characters. */
function clip(text: unknown, maxBytes: number): string {
  const whole = String(text ?? '');
  return whole.slice(0, new TextEncoder().encodeInto(whole, new Uint8Array(maxBytes)).read);
}

/** A namespace that is being deleted takes no Events, and nobody would read them. */
function isNamespaceGone(error: unknown): boolean {
  if (error instanceof NotFoundError) return true;
  return (
    error instanceof ApiError && Boolean(error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating'))
  );
}

/** For where there is no recorder, or no object. */
export const loggedEvents = (log: Telemetry['log']): Events => ({
  normal: (reason, note) => log.info({ reason }, note),
  warning: (reason, note) => log.warn({ reason }, note),
});
