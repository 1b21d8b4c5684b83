import type { KubeObject, ObjectMeta, Resource } from '@keelson/client';
import { abortable, type Logger } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { brief, HttpError, isRecord, parseReview, type Call } from './review.js';

/** Conversion runs before any cache has synced, and inside the lists that fill them. It must depend on none. */
export interface ConversionContext {
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/** A server-side apply has the fields of one manager converted at a time, so any field may be missing. */
type Fragment<T> = T extends object
  ? T extends readonly (infer Item)[]
    ? Fragment<Item>[]
    : { [Key in keyof T]?: Fragment<T[Key]> }
  : T;

/**
 * The top-level fields of the other version. One that is left out is carried over, and `undefined` drops it. Of the
 * metadata, only labels and annotations can change.
 */
export type Converted<T extends KubeObject> = Fragment<Omit<T, keyof KubeObject>> & {
  metadata?: Pick<ObjectMeta, 'labels' | 'annotations'>;
};

type Step<From extends KubeObject, To extends KubeObject> = (
  object: KubeObject & Fragment<Omit<From, keyof KubeObject>>,
  context: ConversionContext,
) => Converted<To> | Promise<Converted<To>>;

export interface Conversion<Hub extends KubeObject, Spoke extends KubeObject> {
  readonly toHub: Step<Spoke, Hub>;
  readonly fromHub: Step<Hub, Spoke>;
}

export interface ConversionRoute {
  readonly hub: Resource;
  /** By `apiVersion`. */
  readonly spokes: Map<string, Conversion<KubeObject, KubeObject> & { readonly resource: Resource }>;
}

export async function answerConversion(route: ConversionRoute, { body, signal, log }: Call): Promise<string> {
  const review = parseReview(body, 'apiextensions.k8s.io/v1', 'ConversionReview');
  const { uid, desiredAPIVersion, objects } = review.request;
  if (typeof desiredAPIVersion !== 'string' || !Array.isArray(objects) || !objects.every(isKubeObject)) {
    throw new HttpError(400, 'the ConversionReview needs request.desiredAPIVersion and request.objects');
  }
  const context = { signal, log: log.child({ requestId: uid }) };
  const convertedObjects: KubeObject[] = [];
  try {
    for (const object of objects) {
      convertedObjects.push(await abortable(convert(route, object, desiredAPIVersion, context), signal));
    }
    return review.reply({ result: { status: 'Success' }, convertedObjects });
  } catch (thrown) {
    const err = toError(thrown);
    const { namespace, name } = objects[convertedObjects.length]?.metadata ?? {};
    const subject = [route.hub.kind, [namespace, name].map(brief).filter(Boolean).join('/')].join(' ').trim();
    const message = `cannot convert ${subject} to ${brief(desiredAPIVersion)}: ${err.message}`;
    context.log.error({ err }, message);
    return review.reply({ result: { status: 'Failure', message } });
  }
}

async function convert(
  { hub, spokes }: ConversionRoute,
  object: KubeObject,
  desired: string,
  context: ConversionContext,
): Promise<KubeObject> {
  const spoke = (apiVersion: string) => {
    const found = spokes.get(apiVersion);
    if (!found) throw new Error(`no conversion is declared for ${brief(apiVersion)}`);
    return found;
  };
  const take = async (step: Step<KubeObject, KubeObject>, from: KubeObject, apiVersion: string) => {
    const { kind } = from;
    const metadata = { ...from.metadata };
    const result = await step(from, context);
    if (!isRecord(result)) throw new TypeError('toHub and fromHub must return the converted fields');
    const { labels, annotations } = { ...from.metadata, ...result.metadata };
    return { ...from, ...result, apiVersion, kind, metadata: { ...metadata, labels, annotations } };
  };

  if (object.kind !== hub.kind) throw new Error(`it is a ${brief(object.kind)}`);
  if (object.apiVersion === desired) return object;
  const central =
    object.apiVersion === hub.apiVersion ? object : await take(spoke(object.apiVersion).toHub, object, hub.apiVersion);
  return desired === hub.apiVersion ? central : take(spoke(desired).fromHub, central, desired);
}

function isKubeObject(value: unknown): value is KubeObject {
  return isRecord(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string';
}
