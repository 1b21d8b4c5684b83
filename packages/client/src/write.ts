import { encodeBody } from './body.js';
import { Call, type Channel } from './call.js';
import { InvalidReplyError } from './errors.js';
import { parse } from './json.js';
import type { KubeObject } from './object.js';
import type { Observers, Write, WriteObserver, WriteOutcome } from './observers.js';
import type { Status } from './refusal.js';
import type { WriteHeaders, WriteOptions } from './request-options.js';
import { Scanner } from './scanner.js';
import { pathOf } from './target.js';

export interface WriteChannel extends Channel {
  readonly observers: Observers;
  readonly guards: readonly ((write: Write) => void)[];
  readonly writeHeaders: () => WriteHeaders;
  readonly fieldManager: string;
}

export interface Payload {
  readonly body: unknown;
  readonly contentType?: string;
  readonly force?: boolean;
}

const METHODS = { create: 'POST', update: 'PUT', patch: 'PATCH', delete: 'DELETE' };

export async function sendWrite(
  channel: WriteChannel,
  write: Write,
  { body, contentType = 'application/json', force }: Payload,
  options: WriteOptions,
): Promise<KubeObject> {
  const { dryRun, signal, timeoutMs } = options;
  const fieldManager = write.verb === 'delete' ? undefined : (options.fieldManager ?? channel.fieldManager);
  const call = new Call(channel, {
    target: write,
    method: METHODS[write.verb],
    path: pathOf(write, { force, fieldManager, dryRun: dryRun && 'All' }),
    headers: Object.assign({}, channel.writeHeaders(), { 'content-type': contentType }),
    body: encodeBody(body),
    signal,
    timeoutMs,
    guard: () => channel.guards.forEach((guard) => guard(write)),
  });
  const listeners: ReturnType<WriteObserver>[] = [];
  let outcome!: WriteOutcome;
  try {
    if (!dryRun) channel.observers.forEach((observer) => listeners.push(observer(write)));
    const bytes = await call.bytes(await call.open());
    const reply = parseObject(bytes, options);
    outcome = outcomeOf(write, reply, bytes);
    return reply;
  } catch (error) {
    outcome = call.sent ? { type: 'unknown' } : { type: 'refused', error };
    throw call.explain(error);
  } finally {
    call.end();
    for (const listener of listeners) listener?.(outcome);
  }
}

export function parseObject(
  bytes: Buffer,
  { managedFields = true }: Pick<WriteOptions, 'managedFields'> = {},
): KubeObject {
  const reply = (managedFields ? parse(bytes.toString()) : Scanner.parseOne(bytes)) as Partial<KubeObject> | null;
  if (typeof reply?.kind !== 'string' || !reply.metadata) throw new InvalidReplyError('the reply is not an object');
  return reply as KubeObject;
}

function outcomeOf(write: Write, reply: KubeObject, bytes: Buffer): WriteOutcome {
  if (reply.kind !== write.resource.kind) {
    return write.verb === 'delete' ? { type: 'deleted', uid: (reply as Status).details?.uid } : { type: 'accepted' };
  }
  const { name, uid, resourceVersion, deletionTimestamp } = reply.metadata;
  if ((write.verb === 'delete' || deletionTimestamp) && !lingers(reply)) return { type: 'deleted', uid };
  return resourceVersion
    ? { type: 'stored', name, resourceVersion, read: (options) => parseObject(bytes, options) }
    : { type: 'accepted' };
}

/** Whether an object that is being deleted is still stored. A Namespace keeps its finalizers in its spec. */
function lingers({ kind, metadata, spec }: KubeObject & { spec?: { finalizers?: string[] } }): boolean {
  const finalizers = kind === 'Namespace' ? spec?.finalizers : undefined;
  return Boolean(metadata.finalizers?.length || finalizers?.length || metadata.deletionGracePeriodSeconds);
}
