import { createCaller, endToEndHeaders, type CallerRequest, type CallerResponse } from './caller.js';
import { Exchange } from './exchange.js';
import { createRule, type Effect, type Fault, type Rule } from './fault.js';
import type { Match, RequestRecord } from './match.js';
import type { Connection } from './relay.js';
import type { Upstream } from './upstream.js';

const MAX_RECORDS = 10_000;
/** Well above the API server's own 3 MiB, so that callers still meet its refusal. */
const MAX_BODY_BYTES = 16 * 1024 * 1024;
const FOR_OPEN_STREAMS: Effect['kind'][] = ['delay', 'blackHole', 'reset', 'holdReply'];

/** Brings requests and faults together, and keeps the log. */
export function createTraffic(upstream: Upstream) {
  const requests: RequestRecord[] = [];
  const rules = new Set<Rule>();
  const exchanges = new Set<Exchange>();

  function onRuleChange(rule: Rule): void {
    if (rule.released || !rule.effect.kind.startsWith('hold')) rules.delete(rule);
    for (const exchange of exchanges) exchange.wake();
  }

  async function handle(request: CallerRequest, response: CallerResponse, connection: Connection): Promise<void> {
    const record = describe(request, connection);
    if (requests.push(record) > MAX_RECORDS) requests.shift();
    const caller = createCaller(response, connection);
    const exchange = new Exchange(record, caller);
    response.once('close', () => {
      record.open = false;
      exchange.wake();
    });

    try {
      // Read whole, since a held request has to outlive its sender.
      const body = await readBody(request);
      if (!body) {
        caller.sendHead((record.status = 413), {});
        return caller.end();
      }
      exchanges.add(exchange);
      exchange.offerTo(rules);
      await exchange.run(() => upstream.send(record.method, record.path, endToEndHeaders(request), body));
    } catch (error) {
      // A caller may leave at any time. Anything else is a mistake in a predicate or an injected reply.
      if (record.open) process.emitWarning(`the fault proxy reset ${record.method} ${record.path}: ${String(error)}`);
      caller.reset();
    } finally {
      exchanges.delete(exchange);
    }
  }

  return {
    requests,
    handle,
    addFault(match: Match, effect: Effect): Fault {
      const rule = createRule(match, effect, onRuleChange);
      rules.add(rule);
      if (FOR_OPEN_STREAMS.includes(effect.kind)) for (const exchange of exchanges) exchange.offerOpenTo(rule);
      return rule.fault;
    },
    clear(): void {
      for (const rule of rules) rule.fault.release();
    },
  };
}

function describe(request: CallerRequest, connection: Connection): RequestRecord {
  const path = request.url!;
  const { authorization, ...headers } = request.headers;
  return {
    method: request.method!,
    path,
    watch: /[?&]watch=(true|1)(&|$)/i.test(path),
    headers: Object.fromEntries(Object.entries(headers).filter(([name]) => !name.startsWith(':'))),
    at: performance.now(),
    open: true,
    connection: connection.id,
  };
}

/** Resolves `undefined` for a body over the limit, and never if the caller leaves before it has sent it all. */
function readBody(request: CallerRequest): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => {
      // HTTP/2 ends the body of a cancelled request too.
      if (!request.aborted) resolve(Buffer.concat(chunks));
    });
  });
}
