import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import type { Telemetry } from '@keelson/lifecycle';
import { abortError, checkOptions, option, toError } from '@keelson/lifecycle/internal';
import { complainTo } from './complain.js';
import { createHandler, type Audience } from './handler.js';
import type { MetricsRegistry } from './metrics.js';
import { statusRule, withMethod } from './option-rules.js';
import type { Status } from './status.js';

export interface StatusServerOptions {
  /** 0 picks a free port. */
  readonly port: number;
  /** @defaultValue every interface */
  readonly host?: string;
  /** Serves `/healthz`, `/readyz` and `/statusz`. */
  readonly status?: Status;
  /** Serves `/metrics`. */
  readonly metrics?: MetricsRegistry;
  /**
   * Who sees object names and error text. Other callers get each component's state and reason.
   * @defaultValue 'loopback'
   */
  readonly details?: Audience;
  /** `log` hears of requests that could not be answered; without it they are process warnings. */
  readonly telemetry?: Partial<Telemetry>;
}

export interface StatusServer extends AsyncDisposable {
  /** The port that was asked for, and once it has started, the one that it got. */
  readonly port: number;
  /** Resolves when it is listening. Rejects with an `AbortError` if stopped first. */
  start(): Promise<void>;
  /** Closes the port and every connection, for good. Safe to call twice, and in any phase. */
  stop(): Promise<void>;
}

export function createStatusServer(options: StatusServerOptions): StatusServer {
  checkOptions('createStatusServer', options, {
    port: option.required(option.port),
    host: option.text,
    status: statusRule,
    metrics: withMethod('the result of createMetrics()', 'render'),
    details: option.oneOf('loopback', 'everyone'),
    telemetry: option.object,
  });
  const { host, status, metrics } = options;
  if (!status && !metrics) throw new TypeError('createStatusServer: give it status, metrics or both to serve');
  const served = [status && 'probes', metrics && 'metrics'].filter(Boolean).join(' and ');
  const complain = complainTo(options.telemetry);
  let { port } = options;
  let listening: Promise<Server> | undefined;
  let stopped: Promise<void> | undefined;

  async function listen(): Promise<Server> {
    const server = createServer(createHandler({ status, metrics }, options.details, complain));
    try {
      await once(server.listen({ port, host }), 'listening');
    } catch (thrown) {
      const address = `${host && isIPv6(host) ? `[${host}]` : (host ?? '')}:${port}`;
      const { code, message }: NodeJS.ErrnoException = toError(thrown);
      const why = code === 'EADDRINUSE' ? 'the address is already in use' : message;
      throw new Error(`cannot serve ${served} on ${address}: ${why}`, { cause: thrown });
    }
    ({ port } = server.address() as AddressInfo);
    return server.on('error', (error) => complain(`cannot accept a connection for ${served}`, error));
  }

  async function close(): Promise<void> {
    // A failure to listen belongs to start(), and leaves nothing to close.
    const server = await listening?.catch(() => undefined);
    if (!server) return;
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  }

  const stop = () => (stopped ??= close());

  return {
    get port() {
      return port;
    },
    async start() {
      if (!stopped) await (listening ??= listen());
      if (stopped) throw abortError(`the server for ${served} has been stopped`);
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
