import { instrument } from '@keelson/opentelemetry';
import { context, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, it } from 'vitest';
import { Shop, startTroubledOperator, VALUE } from './support/incidents.js';

it('gives spans of the start, hooks, passes, requests and reviews, with their ids in the log', async () => {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  function declare(manager) {
    instrument(manager, { tracerProvider });
    manager.hooks.on('afterCacheSync', 'warm-up', ({ log }) => log.info('warming'));
    manager.hooks.on('afterLeaderCacheSync', 'count', ({ client }) => client.list(Shop));
    manager.webhooks.validate(Shop, ({ object }) => object.spec.broken && Promise.reject(new Error('no')), {
      operations: ['CREATE'],
    });
  }
  const { operator, create, trigger, lines } = await startTroubledOperator({ declare });
  await create('fight').then(() => create('hopeless'));
  await expect(create('refused', { broken: true })).rejects.toThrow('denied');
  await operator.settled();
  tracerProvider.getTracer('shop').startActiveSpan("a user's request", () => trigger('fight'));
  await operator.settled();

  const spans = exporter.getFinishedSpans();
  const idOf = (span) => span.spanContext().spanId;
  const pathOf = (span) =>
    (span.parentSpanContext
      ? `${pathOf(spans.find((other) => idOf(other) === span.parentSpanContext.spanId))} > `
      : '') + span.name;
  const paths = spans.map(pathOf);
  expect(paths).toEqual(
    expect.arrayContaining([
      'start shops > checkpoint afterCacheSync > hook warm-up',
      'start shops > request list shops.example.com',
      'checkpoint afterLeaderCacheSync > hook count > request list shops.example.com',
      'reconcile shops > request patch configmaps',
      'review /validate-example-com-v1-shop',
    ]),
  );
  expect(paths.filter((path) => /.> reconcile|^request/.test(path))).toEqual([]);
  expect(spans[paths.indexOf('reconcile shops > request patch configmaps')].attributes).toMatchObject({
    'http.response.status_code': 201,
    'k8s.audit.id': expect.stringMatching(/^[-\da-f]{36}$/),
  });

  const spanOfLine = (message) => spans.find((span) => idOf(span) === lines.find(({ msg }) => msg === message).span_id);
  expect(['warming', lines.find(({ webhook }) => webhook).msg].map((message) => spanOfLine(message).name)).toEqual([
    'hook warm-up',
    'review /validate-example-com-v1-shop',
  ]);
  expect(spanOfLine('reconcile failed')).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: {
      'keelson.key': 'test/hopeless',
      'keelson.reasons': ['change'],
      'keelson.step': 'reconcile',
      'error.type': 'TerminalError',
    },
  });
  expect(JSON.stringify(spans.map(({ attributes, status, events }) => [attributes, status, events]))).not.toContain(
    VALUE,
  );
});
