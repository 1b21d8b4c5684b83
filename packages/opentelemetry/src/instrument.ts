import type { Operation, Tracer } from '@keelson/lifecycle';
import {
  context,
  isSpanContextValid,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes,
  type TracerProvider,
} from '@opentelemetry/api';

export interface InstrumentOptions {
  /** @defaultValue the global one */
  readonly tracerProvider?: TracerProvider;
}

const KINDS: Partial<Record<Operation['type'], SpanKind>> = {
  request: SpanKind.CLIENT,
  external: SpanKind.CLIENT,
  review: SpanKind.SERVER,
};
/** OpenTelemetry's own names, where it has one. */
const ATTRIBUTES: Partial<Record<string, string>> = {
  method: 'http.request.method',
  path: 'url.path',
  statusCode: 'http.response.status_code',
  auditId: 'k8s.audit.id',
};

/**
 * Makes a span of the start, and of each checkpoint, hook, pass, API request, call of `createOnce` and webhook review.
 * Call it before the start. Returns the undo.
 */
export function instrument(
  manager: Pick<Tracer, 'intercept'>,
  { tracerProvider = trace.getTracerProvider() }: InstrumentOptions = {},
): () => void {
  const tracer = tracerProvider.getTracer('keelson');
  return manager.intercept((operation, run) => {
    const { type, name, logFields } = operation;
    // Long-running work, such as a watch or a later term, inherits the span of the start, which has ended by then.
    const isOrphan = !trace.getActiveSpan()?.isRecording();
    if (type === 'request' && isOrphan && !isOfCaller()) return run();
    const root = type === 'reconcile' || type === 'review' || (type === 'checkpoint' && isOrphan);
    return tracer.startActiveSpan(
      `${type} ${name}`,
      { kind: KINDS[type], root, attributes: attributesOf(operation) },
      async (span) => {
        const ids = span.spanContext();
        if (isSpanContextValid(ids)) Object.assign(logFields, { trace_id: ids.traceId, span_id: ids.spanId });
        try {
          return await run();
        } catch (error) {
          // Not its message, which may quote a Secret. The log has that, under the same trace id.
          span
            .setStatus({ code: SpanStatusCode.ERROR })
            .setAttribute('error.type', error instanceof Error ? error.name : '_OTHER');
          throw error;
        } finally {
          span.setAttributes(attributesOf(operation)).end();
        }
      },
    );
  });
}

/** A remote parent is never recording, and yet is under way. */
const isOfCaller = () => trace.getSpanContext(context.active())?.isRemote === true;

function attributesOf({ attributes }: Operation): Attributes {
  return Object.fromEntries(
    Object.entries(attributes).map(([key, value]) => [
      ATTRIBUTES[key] ?? `keelson.${key}`,
      value as Attributes[string],
    ]),
  );
}
