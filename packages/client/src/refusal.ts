import { STATUS_CODES } from 'node:http';
import {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ExpiredError,
  ForbiddenError,
  NotFoundError,
  ResourceNotServedError,
  type StatusDetails,
} from './errors.js';
import { withoutQuotedValues } from './quoted-values.js';
import { resourceName } from './resource.js';
import { describeTarget, type Target } from './target.js';

export interface Status {
  readonly kind?: string;
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: StatusDetails;
}

const MAX_MESSAGE_LENGTH = 4_096;
/** The server passes on the errors of etcd, and of its connection to etcd, as a bare 500. */
const FROM_STORAGE = /^(Internal error occurred: )?(etcdserver: |rpc error: code = )/;
const TOO_LARGE = /request is too large|message larger than max/;

/** Reads the body of a reply that is not a success. Only the API server's own are a Status. */
export function parseStatus(code: number, contentType: string, text: string): Status {
  try {
    const status = JSON.parse(text) as Status;
    if (status.kind === 'Status') return { ...status, code };
  } catch {
    // Described below, like any other body that is not a Status.
  }
  const isPlain = contentType.startsWith('text/plain') && text.trim() !== '';
  const body = isPlain ? text.trim().slice(0, 200) : `the reply is ${contentType || 'of no type'}, not a JSON Status`;
  return { code, message: `HTTP ${code}: ${body}` };
}

export function refusalOf(target: Target, status: Status, retryAfter?: string): ApiError {
  const { code = 500 } = status;
  const { message, details } = mayQuoteSecret(target, status) ? withOnlyFields(status) : withoutValues(status);
  const retryAfterSeconds = Number(retryAfter ?? details?.retryAfterSeconds);
  const fields = {
    code,
    reason: reasonOf(status),
    details,
    retryAfterMs: retryAfterSeconds >= 0 ? retryAfterSeconds * 1_000 : undefined,
  };
  const text = `cannot ${describeTarget(target)}: ${message?.slice(0, MAX_MESSAGE_LENGTH) ?? `HTTP ${code}`}`;

  if (code === 404 && details?.name) return new NotFoundError(text, fields);
  if (code === 404 && (status.kind || message?.includes('page not found'))) {
    const { resource, subresource } = target;
    const served = `${resourceName(resource)}/${resource.version}${subresource ? ` with /${subresource}` : ''}`;
    const advice = `${served} is not served: is its CRD installed? (kind ${resource.kind})`;
    return new ResourceNotServedError(advice, { ...fields, reason: 'ResourceNotServed' });
  }
  if (code === 403) return new ForbiddenError(text, fields);
  if (code === 409) return new (status.reason === 'AlreadyExists' ? AlreadyExistsError : ConflictError)(text, fields);
  if (code === 410 || details?.causes?.some(({ reason }) => reason === 'ResourceVersionTooLarge')) {
    return new ExpiredError(text, fields);
  }
  return new ApiError(text, fields);
}

function withoutValues({ message, details }: Status): Status {
  const cut = (text: unknown) => (typeof text === 'string' ? withoutQuotedValues(text) : undefined);
  const causes = details?.causes?.map((cause) => (cause.message ? { ...cause, message: cut(cause.message) } : cause));
  return { message: cut(message), details: causes ? { ...details, causes } : details };
}

/** Whether the server could not accept the Secret that it was sent. Its storage's errors never quote an object. */
function mayQuoteSecret({ verb, resource }: Target, { code = 500, message = '' }: Status): boolean {
  if (resource.kind !== 'Secret' || !['create', 'update', 'patch'].includes(verb)) return false;
  return code === 400 || code === 422 || (code === 500 && !FROM_STORAGE.test(message));
}

/** For a Secret it is not enough to cut the known forms of quoting. */
function withOnlyFields(status: Status): Status {
  const causes = status.details?.causes?.map(({ field, reason }) => ({ field, reason }));
  const faults = causes?.map(({ field, reason }) => (field ? `, ${field}: ${reason}` : '')).join('') ?? '';
  const [, call] = /^Internal error occurred: (failed calling webhook "[-.a-z0-9]+")/.exec(status.message ?? '') ?? [];
  const message = `HTTP ${status.code}${call ? `, ${call}` : faults} (the server's words are left out, as they may quote the Secret)`;
  return { message, details: { ...status.details, causes } };
}

function reasonOf({ code = 500, reason, message = '' }: Status): string {
  if (code === 500 && FROM_STORAGE.test(message) && TOO_LARGE.test(message)) return 'RequestEntityTooLarge';
  return reason || (STATUS_CODES[code] ?? 'Unknown').replaceAll(' ', '');
}
