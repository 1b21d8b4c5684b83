import { Call, type Channel } from './call.js';
import { InvalidReplyError } from './errors.js';
import { asMetadataOnly } from './metadata-only.js';
import type { KubeObject } from './object.js';
import { refusalOf, type Status } from './refusal.js';
import type { ListOptions, Selection, WatchOptions } from './request-options.js';
import type { Resource } from './resource.js';
import { Scanner } from './scanner.js';
import { formatLabelSelector } from './selector.js';
import { describeTarget, pathOf, type Query, type Target } from './target.js';

export type WatchEvent<T> =
  | { readonly type: 'ADDED' | 'MODIFIED' | 'DELETED'; readonly object: T }
  | { readonly type: 'BOOKMARK'; readonly resourceVersion: string; readonly initialEventsEnd: boolean };

interface ListMetadata {
  readonly resourceVersion: string;
  readonly continue?: string;
}

const WATCH_GRACE_MS = 5_000;

/** To await what is no promise would cost a turn for each object. */
const isThenable = (value: unknown) => typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

/** Hands over each object as it arrives, and resolves with the version of the list, which is a consistent read. */
export async function listEach(
  channel: Channel,
  resource: Resource,
  options: ListOptions,
  visit: (object: KubeObject) => unknown,
): Promise<string> {
  const target: Target = { verb: 'list', resource, namespace: options.namespace };
  const scanner = new Scanner('list', options.managedFields ?? false);
  let next: string | undefined;
  for (;;) {
    const query = { limit: (options.pageSize ?? 2_000) || undefined, continue: next };
    const call = startCall(channel, target, options, query);
    try {
      const reply = await call.open();
      while (await call.feed(scanner, reply, { linger: true })) {
        for (let item; (item = call.take(scanner));) {
          const visited = visit(toObject(item, resource, options));
          if (isThenable(visited)) await visited;
        }
      }
      const metadata = checkEnvelope(scanner.envelope());
      next = metadata.continue;
      if (!next) return metadata.resourceVersion;
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }
}

export async function* watch(
  channel: Channel,
  resource: Resource,
  options: WatchOptions,
): AsyncGenerator<WatchEvent<KubeObject>> {
  for await (const take of watchInSlices(channel, resource, options)) for (let event; (event = take());) yield event;
}

export async function watchEach(
  channel: Channel,
  resource: Resource,
  options: WatchOptions,
  visit: (event: WatchEvent<KubeObject>) => unknown,
): Promise<void> {
  for await (const take of watchInSlices(channel, resource, options)) {
    for (let event; (event = take());) {
      const visited = visit(event);
      if (isThenable(visited)) await visited;
    }
  }
}

/** Whenever events have arrived, yields the function that takes the next of them. */
async function* watchInSlices(channel: Channel, resource: Resource, options: WatchOptions) {
  const target: Target = { verb: 'watch', resource, namespace: options.namespace };
  const scanner = new Scanner('watch', options.managedFields ?? false);
  const call = startWatch(channel, target, options);
  let listing = options.sendInitialEvents ?? false;

  function take(): WatchEvent<KubeObject> | undefined {
    try {
      const item = call.take(scanner);
      const event = item && toEvent(item, target, options);
      if (event) listing &&= event.type === 'ADDED';
      return event;
    } catch (error) {
      throw call.explain(error);
    }
  }

  let release: (() => void) | undefined;
  try {
    release = channel.pool.admitWatch(describeTarget(target));
    const reply = await call.open();
    options.onOpen?.();
    while (await call.feed(scanner, reply, { linger: listing })) yield take;
  } catch (error) {
    throw call.explain(error);
  } finally {
    release?.();
    call.end();
  }
}

function startWatch(channel: Channel, target: Target, options: WatchOptions): Call {
  const { resourceVersion, sendInitialEvents, durationMs = 20_000 } = options;
  const timeoutSeconds = Math.ceil(durationMs / 1_000);
  // A server that is alive ends the watch on time, so silence beyond that tells a dead connection from an idle one.
  const timeoutMs = options.timeoutMs ?? timeoutSeconds * 1_000 + WATCH_GRACE_MS;
  return startCall(
    channel,
    target,
    { ...options, timeoutMs },
    {
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds,
      resourceVersion,
      sendInitialEvents,
      resourceVersionMatch: sendInitialEvents && 'NotOlderThan',
    },
  );
}

function startCall(channel: Channel, target: Target, options: Selection & ListOptions, query: Query): Call {
  const { fieldSelector, metadataOnly, signal, timeoutMs } = options;
  const path = pathOf(target, { ...query, labelSelector: formatLabelSelector(options.labelSelector), fieldSelector });
  const kind = target.verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  const headers = metadataOnly
    ? { accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` }
    : undefined;
  return new Call(channel, { target, method: 'GET', path, headers, signal, timeoutMs });
}

/** Anything else that passed for an empty list would empty a cache. */
function checkEnvelope(value: unknown): ListMetadata {
  const { kind, items, metadata } = value as {
    kind?: unknown;
    items?: unknown[] | null;
    metadata?: Partial<ListMetadata>;
  };
  // An aggregated API that stores nothing, such as metrics-server, gives no version.
  const resourceVersion = metadata?.resourceVersion ?? '';
  const isList = String(kind).endsWith('List') || (items !== undefined && resourceVersion !== '');
  const allTaken = (items ?? []).length === 0;
  if (isList && allTaken && typeof resourceVersion === 'string')
    return { resourceVersion, continue: metadata?.continue };
  throw new InvalidReplyError('the reply is not a list');
}

function toObject(value: unknown, resource: Resource, { metadataOnly }: Selection): KubeObject {
  const object = value as KubeObject | null | undefined;
  if (typeof object?.metadata?.name !== 'string') throw new InvalidReplyError('the reply holds an object with no name');
  // A server that cannot leave the rest out sends whole objects.
  if (metadataOnly) return asMetadataOnly(resource, object.metadata);
  // The items of a built-in list lack their type.
  return object.kind ? object : Object.assign({ apiVersion: resource.apiVersion, kind: resource.kind }, object);
}

function toEvent(value: unknown, target: Target, selection: Selection): WatchEvent<KubeObject> {
  const { type, object } = value as { type?: string; object?: Partial<KubeObject> };
  if (type === 'ERROR' && object) throw refusalOf(target, object as Status);
  if (type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED') {
    return { type, object: toObject(object, target.resource, selection) };
  }
  const { resourceVersion, annotations } = object?.metadata ?? {};
  if (type === 'BOOKMARK' && typeof resourceVersion === 'string') {
    return { type, resourceVersion, initialEventsEnd: annotations?.['k8s.io/initial-events-end'] === 'true' };
  }
  throw new InvalidReplyError('the reply holds something that is not a watch event');
}
