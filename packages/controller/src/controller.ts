import type { Informers } from '@keelson/cache';
import type { Access, Client, KubeObject, ObjectKey, Resource } from '@keelson/client';
import { resourceOption } from '@keelson/client/internal';
import { onAbort, type Runnable, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, ownMetrics, resolveTelemetry } from '@keelson/lifecycle/internal';
import type { EventRecorder } from './events/recorder.js';
import { History } from './history.js';
import { Loop } from './loop.js';
import { Loops } from './loops.js';
import { createControllerMetrics } from './metrics.js';
import type { ControllerOptions } from './options.js';
import { Slots } from './slots.js';
import { SCOPE_RULES } from './sources.js';
import { checkStatusDefault } from './status/standard.js';
import { accessOf, finalizersOf, inShard, wire, type Wiring } from './wiring.js';

/** What a controller is built on. */
export interface ControllerHost {
  readonly cache: Informers;
  /** The operator's name. A controller's field manager is `<operator>/<controller>`. */
  readonly operator: string;
  /** Without one, Events are only logged. */
  readonly recorder?: EventRecorder;
  readonly telemetry?: Partial<Telemetry>;
}

/** A runnable: add it to a group whose context has the `client` that the cache observes, or one derived from it. */
export interface Controller<Extra = object> extends Runnable<{ readonly client: Client } & Extra> {
  /** Asks for a pass over an object, from outside. While the controller is not running, its next start sees to that. */
  trigger(key: ObjectKey): void;
  /** The rights that its helpers need, on top of its informers'. */
  access(): Access[];
}

const FINALIZER_NAME = /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?\/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

/** Declares the controller's informers, and starts nothing. */
export function createController<T extends KubeObject, Extra = object, Shaped extends KubeObject = T>(
  resource: Resource<T>,
  options: ControllerOptions<Shaped, Extra, NoInfer<T>>,
  host: ControllerHost,
): Controller<Extra> {
  return declareController(resource, options as unknown as ControllerOptions<KubeObject>, host, '');
}

/** Each run makes a `Loop`, and throws it away. `prefix` goes before its name, but not before that of its field manager. */
export function declareController(
  resource: Resource,
  options: ControllerOptions<KubeObject>,
  host: ControllerHost,
  prefix: string,
  runOn?: 'shard',
) {
  const ownName = checkedName(resource, options);
  const name = prefix + ownName;
  const { concurrency = 1, timeoutMs = 300_000, backoff } = options;
  const telemetry = resolveTelemetry(host.telemetry);
  const { clock, tracer } = telemetry;
  const fieldManager = `${host.operator}/${ownName}`;
  const released = new AbortController();
  let wiring: Wiring;
  try {
    wiring = wire(resource, options, { name, fieldManager, runOn, released: released.signal }, { ...host, telemetry });
  } catch (error) {
    // A controller that was refused leaves no informer behind.
    released.abort();
    throw error;
  }
  const series = ownMetrics(telemetry.metrics);
  const loops = new Loops();
  const { depth, runningMs, troubles } = loops;
  const metrics = createControllerMetrics(series, name, { concurrency, depth, runningMs, troubles });
  const shared = {
    name,
    tracer,
    timeoutMs,
    backoff,
    metrics,
    clock,
    slots: new Slots(concurrency),
    history: new History(),
  };
  const others = (options.needs ?? []).filter(
    (need) => !wiring.views.some(({ informer }) => informer.name === need.name),
  );

  const controller: Controller = {
    name,
    kind: 'controller',
    needs: [...wiring.views.map((view) => view.usable), ...others],
    pause: async (resumed) => void (await Promise.all([...loops].map(({ workers }) => workers.pause(resumed)))),
    details: () => loops.details(),
    explain: (key) => loops.explain(key, wiring),
    trigger: (key) => loops.trigger(key),
    access: () => accessOf(wiring),
    async run({ signal, overrun, ready, degraded, log: groupLog, ...extra }) {
      const log = groupLog.child({ controller: name });
      const context = { ...extra, client: extra.client.derive({ fieldManager }) };
      await options.preflight?.({ ...context, client: context.client.derive({ signal }), signal, log });
      signal.throwIfAborted();
      const running = new Loop(wiring.view.isSharded ? inShard(wiring, context) : wiring, context, {
        ...shared,
        overrun,
        degraded,
        log,
      });
      loops.add(running);
      ready();
      running.showTrouble();
      if (options.standardStatus && loops.size === 1)
        void checkStatusDefault(resource, { client: context.client, clock, log }, signal, running.showCrd);
      await new Promise((resolve) => onAbort(signal, () => resolve(running.stop())));
      loops.delete(running);
    },
  };
  const release = () => {
    released.abort();
    series.removeAll();
  };
  return {
    ...controller,
    release,
    standardStatus: options.standardStatus ? resource : undefined,
    finalizers: finalizersOf(wiring),
  };
}

function checkedName(resource: Resource, options: ControllerOptions<KubeObject>): string {
  checkOptions('controller', { resource }, { resource: resourceOption });
  const name = options?.name ?? resource.plural;
  checkOptions(`controller "${name}"`, options, {
    ...SCOPE_RULES,
    name: option.text,
    reconcile: option.required(option.function),
    finalizer: option.object,
    onDeleted: option.function,
    owns: option.array,
    watches: option.array,
    reads: option.array,
    standardStatus: option.boolean,
    select: option.function,
    release: option.boolean,
    paused: option.function,
    backoff: option.object,
    throttleBy: option.function,
    metadataOnly: option.boolean,
    transform: option.function,
    formerFieldManagers: option.rule(
      'an array of field manager names',
      (value) => Array.isArray(value) && value.every((item) => typeof item === 'string' && item !== ''),
    ),
    needs: option.prerequisites,
    preflight: option.function,
    concurrency: option.count,
    resyncMs: option.delay,
    timeoutMs: option.duration,
    onFailure: option.policy,
  });
  checkOptions(`controller "${name}": backoff`, options.backoff ?? {}, {
    initialMs: option.duration,
    maxMs: option.duration,
  });
  if (options.finalizer) {
    const qualified = option.rule("a name such as 'example.com/cleanup'", (value) =>
      FINALIZER_NAME.test(String(value)),
    );
    checkOptions(`controller "${name}": finalizer`, options.finalizer, {
      name: option.required(qualified),
      cleanup: option.required(option.function),
    });
  }
  return name;
}
