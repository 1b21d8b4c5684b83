import { randomBytes } from 'node:crypto';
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
import { microTime } from '@keelson/client/internal';
import { linkSignals, repeat, type ComponentReporter, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, toError, trackComponent } from '@keelson/lifecycle/internal';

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

/** Equal Events are one object with a count. */
interface Series {
  readonly event: ReturnType<typeof describe>;
  count: number;
  /** The count that needs no more sending: it is on its way, stored, or refused. */
  sentCount: number;
  stored: boolean;
  seenAt: number;
  lastObservedTime: string;
}

const MAX_WAITING = 1_000;
const MAX_SERIES = 2_000;
const MAX_NOTE_BYTES = 1_024;
const SERIES_IDLE_MS = 6 * 60_000;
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
  const known = new Map<string, Series>();
  const waiting = new Set<Series>();
  let reporter: ComponentReporter | undefined;
  let sending: Promise<void> | undefined;
  let cancelUpdates: (() => void) | undefined;
  let stopping = false;

  function show(error?: Error): void {
    reporter ??= trackComponent(telemetry, { name: 'recorder:events', kind: 'recorder' });
    reporter.set(error ? { state: 'degraded', error } : { state: 'running' });
  }

  function enqueue(series: Series): void {
    if (waiting.size >= MAX_WAITING && !waiting.has(series))
      return show(new Error(`${MAX_WAITING} Events are waiting, so new ones are dropped`));
    waiting.add(series);
    sending ??= sendAll();
  }

  async function sendAll(): Promise<void> {
    for (const series of waiting) {
      waiting.delete(series);
      await send(series).then(show, (error: unknown) => isNamespaceGone(error) || show(toError(error)));
    }
    sending = undefined;
  }

  async function send(series: Series): Promise<undefined> {
    const { event, count, lastObservedTime } = series;
    const repeats = count > 1 ? { series: { count, lastObservedTime } } : {};
    const create = () => client.create(KubeEvent, { ...event, ...repeats });
    const update = () => client.patch(KubeEvent, event.metadata, repeats);
    series.sentCount = count;
    try {
      await (series.stored ? update() : create()).catch((error: unknown) => {
        // The server has expired it, or did store it when the reply was lost.
        if (series.stored && error instanceof NotFoundError) return create();
        if (error instanceof AlreadyExistsError) return update();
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
    for (const [id, series] of known) {
      if (series.count > series.sentCount) enqueue(series);
      if (clock.now() - series.seenAt > SERIES_IDLE_MS) known.delete(id);
    }
  }

  function record(object: Regarding, action: string, type: string, reason: string, note: string): void {
    if (stopping) return;
    const { uid, namespace, name } = object.metadata;
    const id = JSON.stringify([object.kind, uid, namespace, name, action, type, reason, clip(note, MAX_NOTE_BYTES)]);
    const series = known.get(id) ?? {
      ...{ count: 0, sentCount: 0, stored: false, seenAt: 0, lastObservedTime: '' },
      event: describe(options.name, object, action, type, reason, note),
    };
    Object.assign(series, { count: series.count + 1, seenAt: clock.now(), lastObservedTime: microTime() });
    known.delete(id);
    known.set(id, series);
    if (known.size > MAX_SERIES) known.delete(known.keys().next().value!);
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

function describe(controller: string, object: Regarding, action: string, type: string, reason: string, note: string) {
  const { name, namespace, uid } = object.metadata;
  // An Event's name must be a DNS name, though that of a Role, say, need not be.
  const prefix =
    name
      .toLowerCase()
      .slice(0, 200)
      .match(/[a-z0-9]+/g)
      ?.join('-') ?? 'event';
  return {
    metadata: { name: `${prefix}.${randomBytes(8).toString('hex')}`, namespace: namespace ?? 'default' },
    regarding: { apiVersion: object.apiVersion, kind: object.kind, name, namespace, uid },
    eventTime: microTime(),
    type,
    action: clip(action, 128),
    reason: clip(reason, 128),
    note: clip(note, MAX_NOTE_BYTES),
    reportingController: controller,
    reportingInstance: clip(hostname(), 128),
  };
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
