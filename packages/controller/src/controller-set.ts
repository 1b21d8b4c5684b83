import type { Access, Client, KubeObject, Resource } from '@keelson/client';
import { resourceName, type FinalizerDeclaration } from '@keelson/client/internal';
import type { Group, RunnableHandle } from '@keelson/lifecycle';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { declareController, type Controller, type ControllerHost } from './controller.js';
import type { ControllerOptions } from './options.js';

export type ControllerHandle = RunnableHandle & Pick<Controller, 'trigger'>;

/** The options on which the types of the others depend. */
export interface Placement<T = KubeObject, On = RunOn, MetadataOnly = boolean, Shaped = KubeObject> {
  /** @defaultValue 'leader' */
  readonly runOn?: On;
  readonly metadataOnly?: MetadataOnly;
  /** Put it before the functions that take its result. */
  readonly transform?: (object: T) => Shaped;
  /** Whether `/readyz` fails while it is down, and `/healthz` once it has failed for good. @defaultValue false */
  readonly critical?: boolean;
}

export type Cached<T, MetadataOnly, Shaped> = [Shaped] extends [never]
  ? MetadataOnly extends true
    ? KubeObject
    : T
  : Shaped;

/** Controllers can be added and removed at any time. One runs on the leader unless told otherwise. */
export interface Controllers<Term extends { readonly shard?: object }> {
  controller<
    T extends KubeObject,
    On extends RunOn = 'leader',
    MetadataOnly extends boolean = false,
    Shaped extends KubeObject = never,
  >(
    resource: Resource<T>,
    options: Placement<NoInfer<T>, On, MetadataOnly, Shaped> &
      Omit<
        ControllerOptions<NoInfer<Cached<T, MetadataOnly, Shaped>>, NoInfer<ExtraOf<On, Term>>, NoInfer<T>>,
        'transform'
      >,
  ): ControllerHandle;
}

export interface Context {
  readonly client: Client;
  readonly term?: { guard(client: Client): Client };
}

export type RunOn = 'every-replica' | 'leader' | 'shard';

type ExtraOf<On, Term extends { readonly shard?: object }> = On extends 'every-replica'
  ? object
  : { readonly term: On extends 'shard' ? Term & { readonly shard: NonNullable<Term['shard']> } : Term };

export interface ControllerSetHost extends ControllerHost {
  readonly groups: Record<RunOn, Pick<Group<Context>, 'add'>>;
  /** If it is not the operator's own. No start waits for its controllers, and no failure of theirs is fatal by default. */
  readonly cluster?: { readonly name: string; readonly client: Client };
}

type Given = ControllerOptions<KubeObject> & Placement;

/** The controllers of one cluster. It puts each in the group where it is to run, and knows what they ask of the cluster. */
export function createControllerSet<Term extends { readonly shard?: object }>(host: ControllerSetHost) {
  const { groups, cluster } = host;
  const members = new Map<ControllerHandle, ReturnType<typeof declareController>>();

  function controller(resource: Resource, given: Given): ControllerHandle {
    const { runOn = 'leader', critical, onFailure = cluster && 'retry', ...rest } = given ?? {};
    const rules = {
      runOn: option.oneOf('every-replica', 'leader', ...(cluster ? [] : ['shard'])),
      critical: option.boolean,
    };
    checkOptions(`controller "${rest.name ?? resource?.plural}"`, { runOn, critical }, rules);
    const rival = [...members.values()].find(
      ({ standardStatus: other }) => other && resourceName(other) === resourceName(resource),
    );
    if (rest.standardStatus && rival) {
      throw new Error(
        `"${rival.name}" keeps the standard status of ${resourceName(resource)} already: only one controller can`,
      );
    }
    const declared = declareController(
      resource,
      { ...rest, onFailure },
      host,
      cluster ? `${cluster.name}/` : '',
      runOn === 'shard' ? runOn : undefined,
    );
    const inCluster = cluster && {
      background: true,
      run: ((context) => {
        const { term } = context as Context;
        return declared.run({ ...context, client: term ? term.guard(cluster.client) : cluster.client });
      }) satisfies Controller['run'],
    };
    const release = () => {
      members.delete(handle);
      declared.release();
    };
    let handle: ControllerHandle;
    try {
      const added = groups[runOn].add({ ...declared, ...inCluster, release }, { onFailure, critical });
      handle = { ...added, trigger: declared.trigger };
    } catch (error) {
      declared.release();
      throw error;
    }
    members.set(handle, declared);
    return handle;
  }

  return {
    controller: controller as Controllers<Term>['controller'],
    access: (): Access[] => [...members.values()].flatMap((member) => member.access()),
    finalizers: (): FinalizerDeclaration[] => [...members.values()].flatMap(({ finalizers }) => finalizers),
    standardStatus: (): Resource[] => [...members.values()].flatMap(({ standardStatus }) => standardStatus ?? []),
    /** Dependents were added last, and so go first. */
    removeAll: () => Promise.all([...members.keys()].reverse().map((handle) => handle.remove())),
  };
}
