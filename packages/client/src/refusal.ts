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
  const { message, details } = target.resource.kind === 'Secret' ? withoutValues(target, status) : status;
  const retryAfterSeconds = Number(retryAfter ?? details?.retryAfterSeconds);
  const fields = {
    code,
    reason: status.reason || (STATUS_CODES[code] ?? 'Unknown').replaceAll(' ', ''),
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

/** The server quotes what it could not accept, at times the whole object. For a Secret, keep only the fields' names. */
function withoutValues({ verb }: Target, status: Status): Status {
  if (!['create', 'update', 'patch'].includes(verb) || ![400, 422, 500].includes(status.code ?? 500)) return status;
  const causes = status.details?.causes?.map(({ field, reason }) => ({ field, reason }));
  const faults = causes?.map(({ field, reason }) => `, ${field}: ${reason}`).join('') ?? '';
  const message = `HTTP ${status.code}${faults} (the server's words are left out, as they may quote the Secret)`;
  return { message, details: { ...status.details, causes } };
}
