import { Call, type Channel } from './call.js';
import { InvalidReplyError } from './errors.js';
import { rememberKind } from './metadata-only.js';
import type { KubeObject } from './object.js';
import { refusalOf, type Status } from './refusal.js';
import type { ListOptions, Selection, WatchOptions } from './request-options.js';
import { isResourceVersion } from './resource-version.js';
import type { Resource } from './resource.js';
import { Scanner } from './scanner.js';
import { formatLabelSelector } from './selector.js';
import { pathOf, type Query, type Target } from './target.js';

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
  const { apiVersion, kind } = resource;
  const scanner = new Scanner('list', options.managedFields ?? false);
  let next: string | undefined;
  for (;;) {
    const query = { limit: (options.pageSize ?? 2_000) || undefined, continue: next };
    const call = startCall(channel, target, options, query);
    try {
      const reply = await call.open();
      while (await call.feed(scanner, reply, { linger: true })) {
        for (let item; (item = call.take(scanner));) {
          const object = checkObject(item);
          if (options.metadataOnly) rememberKind(object, resource);
          // The items of a built-in list lack their type.
          const visited = visit(object.kind ? object : Object.assign({ apiVersion, kind }, object));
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
      const event = item && checkEvent(target, item);
      if (options.metadataOnly && event && 'object' in event) rememberKind(event.object, resource);
      if (event) listing &&= event.type === 'ADDED';
      return event;
    } catch (error) {
      throw call.explain(error);
    }
  }

  try {
    const reply = await call.open();
    options.onOpen?.();
    while (await call.feed(scanner, reply, { linger: listing })) yield take;
  } catch (error) {
    throw call.explain(error);
  } finally {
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
  const headers = metadataOnly ? { accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` } : undefined;
  return new Call(channel, { target, method: 'GET', path, headers, signal, timeoutMs });
}

/** Anything else that passed for an empty list would empty a cache. */
function checkEnvelope(value: unknown): ListMetadata {
  const { kind, items, metadata } = value as { kind?: unknown; items?: unknown[] | null; metadata?: ListMetadata };
  const isList = items === undefined ? String(kind).endsWith('List') : items === null || items.length === 0;
  if (isList && isResourceVersion(metadata?.resourceVersion)) return metadata;
  throw new InvalidReplyError('the reply is not a list');
}

function checkObject(value: unknown): KubeObject {
  const object = value as Partial<KubeObject> | null | undefined;
  if (typeof object?.metadata?.name !== 'string') throw new InvalidReplyError('the reply holds an object with no name');
  return object as KubeObject;
}

function checkEvent(target: Target, value: unknown): WatchEvent<KubeObject> {
  const { type, object } = value as { type?: string; object?: KubeObject };
  if (type === 'ERROR' && object) throw refusalOf(target, object as Status);
  const resourceVersion = object?.metadata?.resourceVersion;
  if (isResourceVersion(resourceVersion)) {
    if (type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED') return { type, object: checkObject(object) };
    const initialEventsEnd = object?.metadata.annotations?.['k8s.io/initial-events-end'] === 'true';
    if (type === 'BOOKMARK') return { type, resourceVersion, initialEventsEnd };
  }
  throw new InvalidReplyError('the reply holds something that is not a watch event');
}
