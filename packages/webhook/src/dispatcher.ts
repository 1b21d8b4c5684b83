import type { IncomingMessage } from 'node:http';
import { linkSignals, type Logger, type Telemetry } from '@keelson/lifecycle';
import { abortError } from '@keelson/lifecycle/internal';
import { answerAdmission, denyUnread } from './admission.js';
import { BodyReader } from './body.js';
import { Budget } from './budget.js';
import { answerConversion } from './conversion.js';
import type { Gate } from './gate.js';
import type { Reply } from './listener.js';
import { HttpError } from './review.js';
import { createRouteMetrics } from './route-metrics.js';
import type { Route, Routes } from './routes.js';

const CONVERSION_TIMEOUT_SECONDS = 30;
/** We give up first, so that the requester hears why, and not just that time ran out. */
const DEADLINE_SHARE = 0.9;

interface Endpoint {
  readonly route: Route;
  readonly metrics: ReturnType<typeof createRouteMetrics>;
  readonly log: Logger;
}

export interface Dispatcher {
  /** Never rejects. */
  readonly answer: (request: IncomingMessage, gone: AbortSignal) => Promise<Reply>;
  close(): void;
}

/** Takes each HTTP request to its route, under a deadline, and counts it. */
export function createDispatcher(routes: Routes, gate: Gate, telemetry: Telemetry): Dispatcher {
  const bodies = new BodyReader();
  const budget = new Budget();
  const endpoints = new Map(
    [...routes.byPath].map(([path, route]) => [
      path,
      { route, metrics: createRouteMetrics(telemetry, path), log: telemetry.log.child({ webhook: path }) },
    ]),
  );

  async function answer(request: IncomingMessage, gone: AbortSignal): Promise<Reply> {
    const [path = '', query] = (request.url ?? '').split('?');
    const endpoint = endpoints.get(path);
    if (!endpoint) return { status: 404, body: 'no webhook has this path' };
    return telemetry.tracer.trace(
      'review',
      () => ({ name: path }),
      async (operation) => {
        const log = operation ? endpoint.log.child(operation.logFields) : endpoint.log;
        const reply = await review(request, query, gone, { ...endpoint, log });
        if (operation) operation.attributes.statusCode = reply.status;
        return reply;
      },
    );
  }

  async function review(
    request: IncomingMessage,
    query: string | undefined,
    gone: AbortSignal,
    { route, metrics, log }: Endpoint,
  ): Promise<Reply> {
    const count = metrics.begin();
    const timeoutMs = timeoutSecondsOf(route, query) * 1000;
    const { signal, abort } = linkSignals(gone);
    const cancelDeadline = telemetry.clock.setTimer(timeoutMs * DEADLINE_SHARE, () =>
      abort(new DOMException(`the timeout of ${timeoutMs / 1000} s was about to pass`, 'TimeoutError')),
    );
    let reply: Reply;
    let unread: Buffer | undefined;
    try {
      if (request.method !== 'POST') throw new HttpError(405, 'a review is sent with POST');
      unread = await bodies.read(request, signal);
      await budget.enter(unread, signal);
      const call = { body: unread.toString(), timeoutMs, signal, log };
      unread = undefined;
      const body = await ('hub' in route ? answerConversion(route, call) : answerAdmission(route, gate, call));
      reply = { status: 200, body };
    } catch (err) {
      reply = err instanceof HttpError ? { status: err.status, body: err.message } : { status: 500, body: 'failed' };
      const denial = unread && !('hub' in route) && denyUnread(unread, reply.status, reply.body);
      if (denial) reply = { status: 200, body: denial };
      if (err instanceof HttpError) log.warn({ code: err.status }, `refused a request: ${err.message}`);
      else log.error({ err }, 'could not answer a request');
    }
    cancelDeadline();
    abort(abortError('the request has been answered'));
    count(reply.status);
    return reply;
  }

  return { answer, close: () => endpoints.forEach(({ metrics }) => metrics.remove()) };
}

/** The API server appends the time that it has left, such as `?timeout=10s`. */
function timeoutSecondsOf(route: Route, query: string | undefined): number {
  const declared = 'hub' in route ? CONVERSION_TIMEOUT_SECONDS : route.declaration.timeoutSeconds;
  const left = /^([1-9]\d*)s$/.exec(new URLSearchParams(query).get('timeout') ?? '');
  return left ? Math.min(declared, Number(left[1])) : declared;
}
