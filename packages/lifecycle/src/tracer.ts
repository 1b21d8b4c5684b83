/** A piece of work that an interceptor can wrap. */
export interface Operation {
  /** `external` is a call that `createOnce` makes. A `request` lasts until the headers of its reply. */
  readonly type: 'start' | 'checkpoint' | 'hook' | 'reconcile' | 'external' | 'request' | 'review';
  /** One of a bounded set, such as a controller's name. */
  readonly name: string;
  /** Names, and never a field's value. More may have been added when the work has ended. */
  readonly attributes: Record<string, string | number | readonly string[] | undefined>;
  /** What an interceptor puts here, before it calls `run`, goes on each line of a pass's, hook's or review's log. */
  readonly logFields: Record<string, string>;
}

/** It must call `run` once, and settle as that does. */
export type Interceptor = <T>(operation: Operation, run: () => Promise<T>) => Promise<T>;

type Description = Pick<Operation, 'name'> & Partial<Pick<Operation, 'attributes' | 'logFields'>>;

/** Lets tools such as tracing wrap the runtime's work. */
export interface Tracer {
  /** The first to be added is the outermost. Without `types`, it gets them all. Returns the undo. */
  intercept(interceptor: Interceptor, types?: readonly Operation['type'][]): () => void;
  /** With no interceptor for the type, it only calls `run`. */
  trace<T>(
    type: Operation['type'],
    describe: () => Description,
    run: (operation?: Operation) => Promise<T>,
  ): Promise<T>;
}

export function createTracer(): Tracer {
  /** By type, innermost first. The lists are replaced and never changed, as an operation may be under way. */
  const byType = new Map<Operation['type'], readonly Interceptor[]>();
  return {
    intercept(given, types = ['start', 'checkpoint', 'hook', 'reconcile', 'external', 'request', 'review']) {
      if (typeof given !== 'function') throw new TypeError('intercept takes a function of an operation and its run');
      const interceptor: Interceptor = (operation, run) => given(operation, run);
      for (const type of types) byType.set(type, [interceptor, ...(byType.get(type) ?? [])]);
      return () =>
        byType.forEach((all, type) =>
          byType.set(
            type,
            all.filter((other) => other !== interceptor),
          ),
        );
    },
    trace(type, describe, run) {
      const interceptors = byType.get(type);
      if (!interceptors?.length) return run();
      const operation: Operation = { type, attributes: {}, logFields: {}, ...describe() };
      return interceptors.reduce(
        (inner, interceptor) => () => interceptor(operation, inner),
        () => run(operation),
      )();
    },
  };
}
