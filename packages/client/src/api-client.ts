import type { KubeConfig } from '@kubernetes/client-node';
import { abortError, LazySignal } from '@keelson/lifecycle/internal';
import { Call } from './call.js';
import type { Client, ClosableClient, DeriveOptions } from './client.js';
import { listEach, watch, watchEach, type WatchEvent } from './collections.js';
import { ExpiredError, InvalidReplyError, NotFoundError } from './errors.js';
import { parse } from './json.js';
import type { Draft, KubeObject, ObjectKey } from './object.js';
import { Observers } from './observers.js';
import type * as options from './request-options.js';
import type { Resource } from './resource.js';
import { apiPath, pathOf, type Target } from './target.js';
import { Pool } from './transport/pool.js';
import { parseObject, sendWrite, type Payload, type Write, type WriteChannel, type WriteObserver } from './write.js';

interface Discovery {
  readonly groups?: { versions: { groupVersion: string }[] }[];
  readonly resources?: { name: string }[];
}

export class ApiClient implements Client {
  readonly #channel: WriteChannel;

  constructor(channel: WriteChannel) {
    this.#channel = channel;
  }

  /** A client that owns its connections. */
  static open(
    channel: Omit<WriteChannel, 'pool' | 'observers'> & { observers?: Observers },
    onClose?: () => void,
  ): ClosableClient {
    const pool = new Pool();
    const closed = new LazySignal(channel.signals);
    closed.onAbort(() => {
      pool.close();
      onClose?.();
    });
    const close = () => closed.abort(abortError('the client has been closed'));
    const client = new ApiClient({ ...channel, pool, signals: [closed], observers: new Observers(channel.observers) });
    return Object.assign(client, { close, [Symbol.dispose]: close });
  }

  async get<T extends KubeObject>(
    resource: Resource<T>,
    { namespace, name }: ObjectKey,
    given: options.RequestOptions & { subresource?: string } = {},
  ): Promise<T> {
    const target: Target = { verb: 'get', resource, namespace, name, subresource: given.subresource };
    return (await this.#read(target, pathOf(target), given, parseObject)) as T;
  }

  find<T extends KubeObject>(resource: Resource<T>, key: ObjectKey, given?: options.RequestOptions) {
    return unlessMissing(this.get(resource, key, given));
  }

  async list<T extends KubeObject>(resource: Resource<T>, given: options.ListOptions = {}) {
    const collect = async (pageSize: number | undefined) => {
      const items: T[] = [];
      const resourceVersion = await this.listEach(resource, (item) => items.push(item), { ...given, pageSize });
      return { items, resourceVersion };
    };
    try {
      return await collect(given.pageSize);
    } catch (error) {
      if (!(error instanceof ExpiredError)) throw error;
      // The pages so far belong to a version that is gone, and one request cannot expire half-way.
      return collect(0);
    }
  }

  listEach<T extends KubeObject>(
    resource: Resource<T>,
    visit: (object: T) => unknown,
    given: options.ListOptions = {},
  ) {
    return listEach(this.#channel, resource, given, visit as (object: KubeObject) => unknown);
  }

  watch<T extends KubeObject>(resource: Resource<T>, given: options.WatchOptions = {}) {
    return watch(this.#channel, resource, given) as AsyncIterable<WatchEvent<T>>;
  }

  watchEach<T extends KubeObject>(
    resource: Resource<T>,
    visit: (event: WatchEvent<T>) => unknown,
    given: options.WatchOptions = {},
  ) {
    return watchEach(this.#channel, resource, given, visit as (event: WatchEvent<KubeObject>) => unknown);
  }

  create<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, given: options.WriteOptions = {}) {
    return this.#writeObject('create', resource, object, given);
  }

  update<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, given: options.WriteOptions = {}) {
    return this.#writeObject('update', resource, object, given);
  }

  patch<T extends KubeObject>(resource: Resource<T>, key: ObjectKey, body: object, given: options.PatchOptions = {}) {
    const format = Array.isArray(body) ? 'json' : given.strategic ? 'strategic-merge' : 'merge';
    return this.#write('patch', resource, key, { body, contentType: `application/${format}-patch+json` }, given);
  }

  apply<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, given: options.ApplyOptions = {}) {
    const { metadata } = object as Draft<KubeObject>;
    // The server refuses managed fields here, and counts each repeat of an empty list or map as a change.
    const applied = Object.entries(metadata ?? {}).filter(
      ([field, value]) =>
        field !== 'managedFields' && (typeof value !== 'object' || Object.keys(value ?? {}).length > 0),
    );
    const format = { contentType: 'application/apply-patch+yaml', force: given.force };
    return this.#writeObject('patch', resource, { ...object, metadata: Object.fromEntries(applied) }, given, format);
  }

  async delete(resource: Resource, { namespace, name }: ObjectKey, given: options.DeleteOptions = {}) {
    const { preconditions, propagationPolicy, gracePeriodSeconds, dryRun } = given;
    // With a body, the server ignores the query.
    const body = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ['All'] : undefined };
    const deleted = sendWrite(this.#channel, { verb: 'delete', resource, namespace, name }, { body }, given);
    return (await unlessMissing(deleted)) !== undefined;
  }

  async serves(resource: Resource, given: options.RequestOptions = {}): Promise<boolean> {
    const discover = <Field extends keyof Discovery>(path: string, field: Field) =>
      this.#read({ verb: 'get', resource }, path, given, (bytes) => {
        const found = (parse(bytes.toString()) as Discovery | null)?.[field];
        if (!Array.isArray(found)) throw new InvalidReplyError('the reply is not a discovery document');
        return found as NonNullable<Discovery[Field]>;
      });
    if (resource.group) {
      const versions = (await discover('/apis', 'groups')).flatMap((group) => group.versions);
      if (!versions.some(({ groupVersion }) => groupVersion === resource.apiVersion)) return false;
    }
    return (await discover(apiPath(resource), 'resources')).some(({ name }) => name === resource.plural);
  }

  async defaultNamespace({ signal }: { signal?: AbortSignal } = {}): Promise<string> {
    const link = new LazySignal([...this.#channel.signals, signal]);
    return (await this.#channel.credentials.current(link.signal).finally(() => link.unlink())).namespace;
  }

  kubeConfig(): Promise<KubeConfig> {
    return this.#channel.credentials.kubeConfig();
  }

  observeWrites(observer: WriteObserver): () => void {
    return this.#channel.observers.add(observer);
  }

  derive(given: DeriveOptions): Client {
    const { guard, writeHeaders, fieldManager } = given;
    // A lazy signal passes for options that hold only a signal. Asking it for that would make one.
    const signal = given instanceof LazySignal ? given : given.signal;
    const parent = this.#channel;
    return new ApiClient({
      ...parent,
      signals: signal ? [...parent.signals, signal] : parent.signals,
      guards: guard ? [...parent.guards, guard] : parent.guards,
      writeHeaders: writeHeaders ? { ...parent.writeHeaders, ...writeHeaders } : parent.writeHeaders,
      fieldManager: fieldManager ?? parent.fieldManager,
      observers: new Observers(parent.observers),
    });
  }

  dedicated(): ClosableClient {
    return ApiClient.open(this.#channel);
  }

  async #read<T>(
    target: Target,
    path: string,
    given: options.RequestOptions,
    decode: (bytes: Buffer) => T,
  ): Promise<T> {
    const call = new Call(this.#channel, {
      target,
      method: 'GET',
      path,
      signal: given.signal,
      timeoutMs: given.timeoutMs,
    });
    try {
      return decode(await call.bytes(await call.open()));
    } catch (error) {
      throw call.explain(error);
    } finally {
      call.end();
    }
  }

  #writeObject<T extends KubeObject>(
    verb: Write['verb'],
    resource: Resource<T>,
    object: object,
    given: options.WriteOptions,
    format?: Omit<Payload, 'body'>,
  ): Promise<T> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return this.#write(verb, resource, (object as Draft<KubeObject>).metadata ?? {}, { body, ...format }, given);
  }

  #write<T extends KubeObject>(
    verb: Write['verb'],
    resource: Resource<T>,
    { namespace, name }: Partial<ObjectKey>,
    payload: Payload,
    given: options.WriteOptions,
  ): Promise<T> {
    const write = { verb, resource, namespace, name, subresource: given.subresource };
    return sendWrite(this.#channel, write, payload, given) as Promise<T>;
  }
}

async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}
