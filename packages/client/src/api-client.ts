import type { KubeConfig } from '@kubernetes/client-node';
import { linkSignals, onAbort } from '@keelson/lifecycle';
import { abortError } from '@keelson/lifecycle/internal';
import { read, type Channel } from './call.js';
import type { Client, ClosableClient, DeriveOptions } from './client.js';
import { listEach, watch, watchEach, type WatchEvent } from './collections.js';
import { ConfigError } from './credentials/errors.js';
import type { Location } from './credentials/location.js';
import { deleteObject } from './delete.js';
import { resolve, serves, type KindName } from './discovery.js';
import { ExpiredError, NotFoundError } from './errors.js';
import type { Draft, KubeObject, ObjectKey } from './object.js';
import { Observers, type Write, type WriteObserver } from './observers.js';
import type * as options from './request-options.js';
import type { Resource } from './resource.js';
import { withoutStringData } from './string-data.js';
import { describeTarget, pathOf, type Target } from './target.js';
import { whyPartial } from './transformed.js';
import { Pool } from './transport/pool.js';
import { parseObject, sendWrite, type Payload, type WriteChannel } from './write.js';

export class ApiClient implements Client {
  readonly #channel: WriteChannel;

  constructor(channel: WriteChannel) {
    this.#channel = channel;
  }

  /** For the functions that only Keelson's own packages call, which are no methods so that users do not see them. */
  static channelOf(client: Client): Channel {
    if (#channel in client) return client.#channel;
    throw new TypeError('the client must come from createClient, or be derived from one that does');
  }

  /** A client that owns its connections. */
  static open(
    channel: Omit<WriteChannel, 'pool' | 'observers'> & { observers?: Observers },
    onClose?: () => void,
  ): ClosableClient {
    const pool = new Pool();
    const closed = linkSignals(...channel.signals);
    onAbort(closed.signal, () => {
      pool.close();
      onClose?.();
    });
    const close = () => closed.abort(abortError('the client has been closed'));
    const client = new ApiClient({
      ...channel,
      pool,
      signals: [closed.signal],
      observers: new Observers(channel.observers),
    });
    return Object.assign(client, { close, [Symbol.dispose]: close });
  }

  async get<T extends KubeObject>(
    resource: Resource<T>,
    { namespace, name }: ObjectKey,
    given: options.RequestOptions & { subresource?: string } = {},
  ): Promise<T> {
    const target: Target = { verb: 'get', resource, namespace, name, subresource: given.subresource };
    const { signal, timeoutMs } = given;
    return (await read(this.#channel, { target, path: pathOf(target), signal, timeoutMs }, parseObject)) as T;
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

  async update<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, given: options.WriteOptions = {}) {
    const partial = whyPartial(object);
    if (partial) {
      const { namespace, name } = (object as Draft<KubeObject>).metadata ?? {};
      throw new TypeError(
        `cannot ${describeTarget({ verb: 'update', resource, namespace, name })}: the object ${partial}, so an update ` +
          'would erase the fields that it lacks: use patch, or update what client.get returns',
      );
    }
    return this.#writeObject('update', resource, object, given);
  }

  patch<T extends KubeObject>(resource: Resource<T>, key: ObjectKey, body: object, given: options.PatchOptions = {}) {
    const format = Array.isArray(body) ? 'json' : given.strategic ? 'strategic-merge' : 'merge';
    return this.#write('patch', resource, key, { body, contentType: `application/${format}-patch+json` }, given);
  }

  async apply<T extends KubeObject>(resource: Resource<T>, object: Draft<T>, given: options.ApplyOptions = {}) {
    const { metadata } = object as Draft<KubeObject>;
    // The server refuses managed fields here, and counts each repeat of an empty list or map as a change.
    const applied = Object.entries(metadata ?? {}).filter(
      ([field, value]) =>
        field !== 'managedFields' && (typeof value !== 'object' || Object.keys(value ?? {}).length > 0),
    );
    const format = { contentType: 'application/apply-patch+yaml', force: given.force };
    const content = resource.group === '' && resource.kind === 'Secret' ? withoutStringData(object) : object;
    return this.#writeObject('patch', resource, { ...content, metadata: Object.fromEntries(applied) }, given, format);
  }

  delete(resource: Resource, key: ObjectKey, given: options.DeleteOptions = {}) {
    return deleteObject(this, this.#channel, resource, key, given);
  }

  serves(resource: Resource, given: options.RequestOptions = {}): Promise<boolean> {
    return serves(this.#channel, resource, given);
  }

  resolve(name: KindName, given: options.RequestOptions = {}) {
    return resolve(this.#channel, name, given);
  }

  async defaultNamespace(given?: { signal?: AbortSignal }): Promise<string> {
    return (await locationOf(this, given)).namespace;
  }

  kubeConfig(): Promise<KubeConfig> {
    return this.#channel.credentials.kubeConfig();
  }

  observeWrites(observer: WriteObserver): () => void {
    return this.#channel.observers.add(observer);
  }

  derive({ signal, guard, writeHeaders, fieldManager }: DeriveOptions): Client {
    const parent = this.#channel;
    return new ApiClient({
      ...parent,
      signals: signal ? [...parent.signals, signal] : parent.signals,
      guards: guard ? [...parent.guards, guard] : parent.guards,
      writeHeaders: writeHeaders
        ? () => ({ ...parent.writeHeaders(), ...(typeof writeHeaders === 'function' ? writeHeaders() : writeHeaders) })
        : parent.writeHeaders,
      fieldManager: fieldManager ?? parent.fieldManager,
      observers: new Observers(parent.observers),
    });
  }

  dedicated(): ClosableClient {
    return ApiClient.open(this.#channel);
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

/** The client's default namespace, and whether the process's own pod gives it. */
export async function locationOf(client: Client, { signal }: { signal?: AbortSignal } = {}): Promise<Location> {
  const { credentials, signals } = ApiClient.channelOf(client);
  const link = linkSignals(...signals, signal);
  const { namespace, inPod } = await credentials.current(link.signal).finally(() => link.unlink());
  return { namespace, inPod };
}

/** Rejects only if the kubeconfig is wrong. A plugin or token file that fails now may work later. */
export async function checkKubeconfig(client: Client, signal: AbortSignal): Promise<void> {
  await locationOf(client, { signal }).catch((error: unknown) => {
    if (error instanceof ConfigError) throw error;
  });
}

/** The path that `createClient` was given, if any. */
export const kubeconfigPathOf = (client: Client) => ApiClient.channelOf(client).credentials.path;

/** Whether both come from one call of `createClient`, and so act as one user in one cluster. */
export function isSameCluster(a: Client, b: Client): boolean {
  return ApiClient.channelOf(a).credentials === ApiClient.channelOf(b).credentials;
}

async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}
