import type { WebhookDeclaration } from '@keelson/client/internal';
import { abortable } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import type { AdmissionContext, Operation } from './admission-request.js';
import { Denial } from './denial.js';
import type { Gate } from './gate.js';
import { patchFields } from './patch.js';
import { brief, HttpError, isRecord, parseReview, type Call, type Review } from './review.js';

export type AdmissionDeclaration = Exclude<WebhookDeclaration, { type: 'conversion' }>;

export interface AdmissionRoute {
  readonly declaration: AdmissionDeclaration;
  readonly cacheFree: boolean;
  readonly handler: (request: never, context: AdmissionContext) => unknown;
}

/** The share of the timeout that may be spent at the gate. The handler needs the rest. */
const GATE_SHARE = 0.75;
const MAX_WARNINGS = 100;

/** Every failure is answered as a denial: an HTTP error would admit under `failurePolicy: Ignore`. */
export async function answerAdmission(route: AdmissionRoute, gate: Gate, call: Call): Promise<string> {
  const { declaration } = route;
  const review = parseReview(call.body, 'admission.k8s.io/v1', 'AdmissionReview');
  const request = readRequest(review);
  const { uid, operation, namespace, name } = request;
  const log = call.log.child({
    requestId: uid,
    operation: brief(operation),
    namespace: brief(namespace),
    object: brief(name),
  });
  const warnings: string[] = [];
  const refuse = (code: number, message: string) =>
    review.reply({ allowed: false, status: { code, message }, warnings });
  const fail = (code: number, message: string, err?: Error) => {
    log[code === 503 ? 'warn' : 'error']({ err }, message);
    return refuse(code, message);
  };

  const mismatch = findMismatch(declaration, review);
  if (mismatch) return fail(500, `${mismatch}: the webhook configuration does not match the code`);
  if (!route.cacheFree && !(await gate.pass(call.timeoutMs * GATE_SHARE, call.signal))) {
    return fail(503, 'the webhook is not ready to decide, as its operator has not finished starting: try again');
  }

  const warn = (text: string) => {
    // A warning becomes a header, and the API server drops one that holds a control character.
    if (warnings.length < MAX_WARNINGS) warnings.push(String(text).replace(/\p{Cc}+/gu, ' '));
  };
  try {
    const original = declaration.type === 'mutating' ? request.object : undefined;
    const draft = original && structuredClone(original);
    freeze(request);
    const given = draft ? Object.freeze({ ...request, object: draft }) : request;
    const decide = async () => route.handler(given as never, { signal: call.signal, log, warn });
    const decision = await abortable(decide(), call.signal);
    if (decision instanceof Denial) return refuse(decision.code, decision.message);
    if (decision !== undefined) {
      return fail(500, `the handler must return nothing or deny(…), but returned a value of type ${typeof decision}`);
    }
    return review.reply({ allowed: true, warnings, ...(draft && (await patchFields(original, draft, review))) });
  } catch (thrown) {
    if (thrown instanceof Denial) return refuse(thrown.code, thrown.message);
    if (call.signal.aborted) return fail(504, `the handler did not finish: ${toError(call.signal.reason).message}`);
    const error = toError(thrown);
    const { group, kind } = declaration.resource;
    // Parsers and assertions quote their input.
    if (group === '' && kind === 'Secret') {
      return fail(500, `the handler failed with ${error.name}, whose message is withheld as it may quote the Secret`);
    }
    return fail(500, `the handler failed: ${error.message}`, error);
  }
}

/** Denies a review that is too costly to parse, if it begins as the API server's do, with its uid. */
export function denyUnread(body: Buffer, code: number, message: string): string | undefined {
  const [, uid] = /"request":\{"uid":"([\w-]+)"/.exec(body.toString('latin1', 0, 256)) ?? [];
  const response = { uid, allowed: false, status: { code, message } };
  return uid && JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response });
}

function readRequest({ request }: Review) {
  const { uid, operation, kind, name, namespace, subResource, userInfo, dryRun, object, oldObject } = request;
  const lacks = (field: string) => new HttpError(400, `the AdmissionReview has no request.${field}`);
  if (typeof operation !== 'string') throw lacks('operation');
  if (!isRecord(kind)) throw lacks('kind');
  if (operation !== 'DELETE' && !isRecord(object)) throw lacks('object');
  if ((operation === 'UPDATE' || operation === 'DELETE') && !isRecord(oldObject)) throw lacks('oldObject');
  return {
    uid,
    operation,
    name: name || undefined,
    namespace: namespace || undefined,
    subresource: subResource || undefined,
    userInfo: isRecord(userInfo) ? userInfo : {},
    dryRun: dryRun === true,
    object: isRecord(object) ? object : undefined,
    oldObject: isRecord(oldObject) ? oldObject : undefined,
  };
}

/** A handler is never given what its types rule out. */
function findMismatch(
  { resource, operations, subresources = [] }: AdmissionDeclaration,
  { request }: Review,
): string | undefined {
  const { group = '', version, kind } = request.kind as Record<string, unknown>;
  const { subResource } = request;
  if (subResource && !subresources.includes(subResource as string))
    return `this route does not take /${brief(subResource)}`;
  // The object of `scale`, say, is of another kind.
  const isOfKind = subResource
    ? (request.resource as { resource?: unknown } | undefined)?.resource === resource.plural
    : group === resource.group && version === resource.version && kind === resource.kind;
  if (!isOfKind) {
    return `this route takes only ${resource.kind} of ${resource.apiVersion}`;
  }
  if (!operations.includes(request.operation as Operation)) return `this route takes only ${operations.join(', ')}`;
  return undefined;
}

/** An edit that would have no effect throws instead. */
function freeze(value: unknown): void {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
}
