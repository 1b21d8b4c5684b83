import { wasRefused } from '@keelson/client';
import { formatKey, resourceName } from '@keelson/client/internal';
import type { Clock, Logger, Tracer } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { ControllerOptions } from '../options.js';
import { NotReadyError } from '../pass-children.js';
import type { PassScope } from '../pass-scope.js';
import type { ReconciledObject } from '../reconciled-object.js';
import { TerminalError } from '../result.js';
import type { StatusEndpoint } from '../status/endpoint.js';
import { Turns } from '../turns.js';
import type { CreateOnceOptions, CreationTools, FindOptions } from './creation-tools.js';
import { CreatedRecords, type CreatedRecord } from './created-records.js';
import type { Throttle } from './throttles.js';

/** What this run knows of a pending create, and the object does not say. */
export type Knowledge = { readonly token: string } & (
  | { readonly type: 'unsent' }
  | { readonly type: 'made'; readonly id: string }
  | { readonly type: 'missing'; readonly since: number }
);

export interface CreationsHost {
  readonly options: Pick<ControllerOptions<never>, 'standardStatus' | 'finalizer'>;
  readonly statusEndpoint: StatusEndpoint;
  readonly clock: Clock;
  readonly tracer: Tracer;
  /** By key, and then by name. */
  readonly knowledge: Map<string, Map<string, Knowledge>>;
}

const SETTLE_MS = 120_000;
const FIRST_POLL_MS = 250;
const NAME = option.required(
  option.rule(
    "a name of up to 63 letters, digits and dashes, such as 'bucket'",
    (value) => typeof value === 'string' && /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/i.test(value),
  ),
);
const FIND_RULES = { find: option.function, settleMs: option.delay };
const CREATE_RULES = { ...FIND_RULES, create: option.required(option.function), isRefusal: option.function };

/** `createOnce` and its companions, for one pass. */
export class PassCreations {
  /** Present if the pass has to come again, to look for what a create may have made. */
  waiting: { readonly message: string; readonly afterMs: number } | undefined;
  readonly #host: CreationsHost;
  readonly #owner: ReconciledObject;
  readonly #scope: PassScope;
  readonly #throttle: Throttle;
  readonly #records: CreatedRecords;
  #turns: Turns | undefined;

  constructor(host: CreationsHost, owner: ReconciledObject, scope: PassScope, throttle: Throttle) {
    this.#host = host;
    this.#owner = owner;
    this.#scope = scope;
    this.#throttle = throttle;
    this.#records = new CreatedRecords(owner, host.statusEndpoint);
  }

  get tools(): CreationTools {
    return {
      createOnce: (name, options) =>
        this.#run('createOnce', name, async () => {
          checkOptions('createOnce', options, CREATE_RULES);
          const record = await this.#resolve(name, options);
          return record?.id ?? this.#create(name, record?.token ?? this.#records.newToken(name), options);
        }),
      createdId: (name, options = {}) =>
        this.#run('createdId', name, async () => {
          checkOptions('createdId', options, FIND_RULES);
          return (await this.#resolve(name, options))?.id;
        }),
      forgetCreated: (name) => this.#run('forgetCreated', name, () => this.#records.remove(name)),
    };
  }

  async #run<T>(call: string, name: string, work: () => Promise<T>): Promise<T> {
    const { standardStatus, finalizer } = this.#host.options;
    checkOptions(call, { name }, { name: NAME });
    if (!standardStatus) throw new TypeError(`${call} needs standardStatus, as it keeps its record in the status`);
    if (!finalizer) throw new TypeError(`${call} needs a finalizer, or nothing would remove what is made`);
    const settled = this.#scope.beginWrite();
    const result = await (this.#turns ??= new Turns()).take(name, work).finally(settled);
    // The author's next step is likely a call to the service, which may have asked for a pause meanwhile.
    this.#throttle.check();
    return result;
  }

  /** Resolves with a record that is not pending, if there is one at all. */
  async #resolve(name: string, options: FindOptions): Promise<CreatedRecord | undefined> {
    const { record, claimed } = await this.#records.load(name);
    if (!record) return undefined;
    const { token, pending } = record;
    const id = pending ? await this.#findOut(name, token, claimed, options) : record.id;
    // It writes only what differs, such as an annotation that was stripped.
    await (id === undefined ? this.#records.store(name, { token }) : this.#records.storeId(name, { token, id }));
    this.#note(name, undefined);
    return { token, id };
  }

  /** Resolves with nothing only when it is certain that nothing was made. */
  async #findOut(
    name: string,
    token: string,
    claimed: string | undefined,
    { find, settleMs = SETTLE_MS }: FindOptions,
  ): Promise<string | undefined> {
    const noted = this.#host.knowledge.get(this.#key)?.get(name);
    const known = noted?.token === token ? noted : undefined;
    if (known?.type === 'made') return known.id;
    if (known?.type === 'unsent') return undefined;
    // After a restore, this gives the status a record again, which a person can complete.
    await this.#records.store(name, { token, pending: true });
    if (!find) throw new TerminalError(askForOutcome(name, token, claimed));

    // It goes by this process's clock alone, so a new leader waits anew.
    const askedAt = this.#host.clock.now();
    const id = await this.#call(name, 'find', () => find({ token }));
    if (id !== undefined && id !== null) return checkedId(name, 'find', id);
    const since = known?.since ?? askedAt;
    const waitedMs = askedAt - since;
    if (waitedMs >= settleMs) return undefined;
    this.#note(name, { type: 'missing', token, since });
    const afterMs = Math.min(settleMs - waitedMs, Math.max(FIRST_POLL_MS, waitedMs), this.waiting?.afterMs ?? Infinity);
    this.waiting = { message: `"${name}" may have been created: looking for it for up to ${settleMs} ms`, afterMs };
    throw new NotReadyError(this.waiting.message);
  }

  async #create(name: string, token: string, { create, isRefusal }: CreateOnceOptions): Promise<string> {
    if (this.#owner.place === 'gone') throw new TerminalError(`${this.#owner.name} is gone, so nothing is made for it`);
    this.#throttle.check();
    this.#note(name, { type: 'unsent', token });
    await this.#records.storeInStatus(name, { token, pending: true }).catch((error: unknown) => {
      // Any intent that the object turns out to have is then someone else's.
      if (wasRefused(error)) this.#note(name, undefined);
      throw error;
    });
    await this.#records.store(name, { token, pending: true });
    let isSent = false;
    let id: string;
    try {
      id = await this.#call(name, 'create', () => {
        isSent = true;
        this.#note(name, undefined);
        return create({ token });
      });
    } catch (error) {
      if (isSent && !isRefusal?.(error)) throw error;
      this.#note(name, { type: 'unsent', token });
      await this.#records
        .store(name, { token })
        .catch((err: unknown) => this.#log.debug({ err }, 'could not store the refusal'));
      throw error;
    }
    id = checkedId(name, 'create', id);
    this.#note(name, { type: 'made', token, id });
    this.#log.info({ created: name, id, token }, 'created outside the cluster');
    await this.#records.storeId(name, { token, id });
    this.#note(name, undefined);
    return id;
  }

  async #call<T>(name: string, call: 'create' | 'find', work: () => T | Promise<T>): Promise<T> {
    const describe = () => ({
      name: `${call} ${name}`,
      attributes: { resource: resourceName(this.#owner.resource), key: this.#key },
    });
    this.#scope.cutOff.throwIfAborted();
    this.#throttle.check();
    try {
      return await this.#host.tracer.trace('external', describe, async () => work());
    } catch (error) {
      this.#throttle.heed(error);
      throw error;
    }
  }

  #note(name: string, known: Knowledge | undefined): void {
    const { knowledge } = this.#host;
    const byName = knowledge.get(this.#key) ?? new Map<string, Knowledge>();
    if (known) knowledge.set(this.#key, byName.set(name, known));
    else if (byName.delete(name) && byName.size === 0) knowledge.delete(this.#key);
  }

  get #key(): string {
    return formatKey(this.#owner.object.metadata);
  }

  get #log(): Logger {
    return this.#scope.log;
  }
}

function checkedId(name: string, call: string, id: unknown): string {
  if (typeof id === 'string' && id !== '') return id;
  throw new TypeError(`the ${call} of "${name}" must resolve with an id, which is a string that is not empty`);
}

function askForOutcome(name: string, token: string, claimed: string | undefined): string {
  const claim = claimed
    ? ` Its annotation, which anyone may have written, says ${JSON.stringify(claimed.slice(0, 200))}.`
    : '';
  return (
    `it is not known whether "${name}" was created (token ${token}).${claim} Look in the service, and then set ` +
    `status.createdOnce.${name}.id, or set its pending to false if nothing was made`
  );
}
