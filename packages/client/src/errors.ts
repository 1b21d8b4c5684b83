import { causesOf } from '@keelson/lifecycle/internal';

const ETCD_TROUBLE = /etcdserver: |rpc error: code = (Unavailable|DeadlineExceeded) /;

export interface StatusDetails {
  readonly name?: string;
  readonly uid?: string;
  readonly retryAfterSeconds?: number;
  readonly causes?: readonly { readonly reason?: string; readonly message?: string; readonly field?: string }[];
}

export interface ApiErrorFields {
  readonly code: number;
  readonly reason: string;
  readonly details?: StatusDetails;
  readonly retryAfterMs?: number;
}

/** The server said no. The message names the request and keeps the server's own words, without the values that they quote. */
export class ApiError extends Error implements ApiErrorFields {
  override readonly name: string = 'ApiError';
  /** The HTTP status. */
  readonly code: number;
  readonly reason: string;
  readonly details?: StatusDetails;
  readonly retryAfterMs?: number;

  constructor(message: string, { code, reason, details, retryAfterMs }: ApiErrorFields) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.details = details;
    this.retryAfterMs = retryAfterMs;
  }
}

export class NotFoundError extends ApiError {
  override readonly name = 'NotFoundError';
}

/** The whole kind is missing, not one object: usually its CRD is not installed. */
export class ResourceNotServedError extends ApiError {
  override readonly name = 'ResourceNotServedError';
}

export class AlreadyExistsError extends ApiError {
  override readonly name = 'AlreadyExistsError';
}

/** The object has changed since it was read, or another manager owns a field. */
export class ConflictError extends ApiError {
  override readonly name = 'ConflictError';
}

export class ForbiddenError extends ApiError {
  override readonly name = 'ForbiddenError';
}

/** A resource version or continue token is of no more use: list again. */
export class ExpiredError extends ApiError {
  override readonly name = 'ExpiredError';
}

/** No whole answer came. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
  readonly reason: 'Unreachable' | 'Timeout';
  /** False when the request certainly never reached the server. */
  readonly sent: boolean;

  constructor(message: string, fields: { reason: 'Unreachable' | 'Timeout'; sent: boolean; cause?: unknown }) {
    super(message, { cause: fields.cause });
    this.reason = fields.reason;
    this.sent = fields.sent;
  }
}

/** The answer was not JSON, or was too large. It is never quoted, as it could hold a secret. */
export class InvalidReplyError extends Error {
  override readonly name = 'InvalidReplyError';
  readonly reason: 'InvalidReply' | 'ObjectTooLarge';

  constructor(message: string, reason: 'InvalidReply' | 'ObjectTooLarge' = 'InvalidReply') {
    super(message);
    this.reason = reason;
  }
}

/** Whether the error, or one of its causes, says that the server or its etcd is out of reach or overloaded. */
export function isOutage(error: unknown): boolean {
  return causesOf(error).some((cause) => {
    if (!(cause instanceof ApiError)) return cause instanceof ConnectionError;
    if ([429, 502, 503, 504].includes(cause.code) || cause.reason === 'ServerTimeout') return true;
    return cause.code === 500 && !wasRefused(cause) && ETCD_TROUBLE.test(cause.message);
  });
}

/** Whether a write that threw this certainly changed nothing. Otherwise it may have landed, or may yet. */
export function wasRefused(error: unknown): boolean {
  // An object that is too large for etcd gets a 500.
  if (error instanceof ApiError) return error.code < 500 || error.reason === 'RequestEntityTooLarge';
  return error instanceof ConnectionError && !error.sent;
}
