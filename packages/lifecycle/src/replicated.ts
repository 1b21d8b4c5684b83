import { createGroup, type Group, type GroupOptions, type RunnableHandle } from './group.js';
import type { ComponentDeclaration, ComponentReporter, ComponentState, StatusReporter } from './reporter.js';
import type { Runnable, RunnableOptions } from './runnable.js';
import type { Telemetry } from './telemetry.js';

const WORST_FIRST: readonly ComponentState['state'][] = [
  'failed',
  'retrying',
  'degraded',
  'starting',
  'pending',
  'running',
  'stopping',
  'standby',
  'stopped',
];

/** Lets several copies report under one name. The status shows the worst of their states. */
export function mergeCopies(status: StatusReporter): StatusReporter {
  const merged = new Map<
    string,
    { readonly reporter: ComponentReporter; readonly states: Map<object, ComponentState> }
  >();
  function component(declaration: ComponentDeclaration): ComponentReporter {
    const { name } = declaration;
    const { reporter, states } = merged.get(name) ?? {
      reporter: status.component(declaration),
      states: new Map<object, ComponentState>(),
    };
    merged.set(name, { reporter, states });
    const rank = ({ state }: ComponentState) => WORST_FIRST.indexOf(state);
    const show = () =>
      reporter.set([...states.values()].reduce((worst, next) => (rank(next) < rank(worst) ? next : worst)));
    const copy: ComponentReporter = {
      set(state) {
        if (states.has(copy) && states.set(copy, state)) show();
      },
      remove() {
        if (!states.delete(copy)) return;
        if (states.size > 0) return show();
        merged.delete(name);
        reporter.remove();
      },
    };
    states.set(copy, { state: 'pending' });
    return copy;
  }
  return { ...status, component, has: (name) => status.has(name) && !merged.has(name) };
}

/** Runnables of which each shard runs a copy. */
export class ReplicatedGroup<Context> implements Pick<Group<Context>, 'add' | 'size' | 'standBy' | 'stop'> {
  /** Never started: it checks each declaration, and holds its name while no copy runs. */
  readonly #declared: Group<Context>;
  readonly #options: GroupOptions & { readonly telemetry: Telemetry };
  readonly #members = new Map<
    RunnableHandle,
    { readonly runnable: Runnable<Context>; readonly options: RunnableOptions }
  >();
  /** For each copy of the group, its handle of each member. */
  readonly #copies = new Map<Group<Context>, Map<RunnableHandle, RunnableHandle>>();

  /** The telemetry's status must merge copies. */
  constructor(options: GroupOptions & { readonly telemetry: Telemetry }) {
    this.#options = options;
    this.#declared = createGroup(options);
  }

  get size(): number {
    return this.#members.size;
  }

  readonly standBy = (): void => this.#declared.standBy();
  readonly stop = (): Promise<void> => this.#declared.stop();

  add(runnable: Runnable<Context>, options: RunnableOptions = {}): RunnableHandle {
    const declared = this.#declared.add(runnable, options);
    const removeCopies = () =>
      Promise.all([...this.#copies.values()].map(async (handles) => handles.get(handle)?.remove()));
    const handle: RunnableHandle = {
      ...declared,
      remove: async () => {
        await removeCopies();
        this.#members.delete(handle);
        // A copy may have been made meanwhile.
        await removeCopies();
        await declared.remove();
      },
    };
    this.#members.set(handle, { runnable, options });
    for (const group of this.#copies.keys()) this.#addTo(group, handle);
    return handle;
  }

  /** A group of its own for one shard's term. Call `discard` when it has stopped. */
  copy(telemetry: Telemetry): { readonly group: Group<Context>; discard(): Promise<unknown> } {
    const group = createGroup<Context>({ ...this.#options, closed: undefined, telemetry });
    const handles = new Map<RunnableHandle, RunnableHandle>();
    this.#copies.set(group, handles);
    for (const handle of this.#members.keys()) this.#addTo(group, handle);
    const discard = () => {
      this.#copies.delete(group);
      return Promise.all([...handles.values()].reverse().map((handle) => handle.remove()));
    };
    return { group, discard };
  }

  /** A copy needs the copies of its own shard. It cannot pause, as `pause` would not know which one is meant. */
  #addTo(group: Group<Context>, handle: RunnableHandle): void {
    const { runnable, options } = this.#members.get(handle)!;
    const handles = this.#copies.get(group)!;
    const needs = [...(runnable.needs ?? []), ...(options.needs ?? [])].map(
      (need) => [...handles].find(([{ whenReady }]) => whenReady === need.whenReady)?.[1] ?? need,
    );
    const { name, kind, once, background } = runnable;
    const copy = {
      name,
      kind,
      once,
      background,
      run: runnable.run.bind(runnable),
      details: runnable.details?.bind(runnable),
    };
    handles.set(handle, group.add(copy, { ...options, needs }));
  }
}
