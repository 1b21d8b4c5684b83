import type { Logger } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry } from '@keelson/lifecycle/internal';
import type { Audience } from './handler.js';
import { createLogger } from './logger.js';
import { createMetrics } from './metrics.js';
import { withMethod } from './option-rules.js';
import { createStatusServer } from './server.js';
import { createStatus } from './status.js';

export interface Address {
  /** 0 picks a free port. */
  readonly port: number;
  /** @defaultValue every interface */
  readonly host?: string;
}

export interface ObservabilityOptions {
  /** Your own, such as a tag or a commit, for `/statusz` and `keelson_build_info`. */
  readonly version?: string;
  /** Serves `/healthz`, `/readyz` and `/statusz`. @defaultValue off */
  readonly probes?: Address & { readonly details?: Audience };
  /** Serves `/metrics`. @defaultValue off */
  readonly metrics?: Address;
  /** @defaultValue JSON lines on stderr, or readable ones on a terminal */
  readonly logger?: Logger;
}

const LOG_METHODS = ['debug', 'info', 'warn', 'error', 'child'];

export const OBSERVABILITY_RULES = {
  version: option.text,
  probes: option.object,
  metrics: option.object,
  logger: withMethod(`a logger with ${LOG_METHODS.join(', ')}`, ...LOG_METHODS),
};

/** The log, status and metrics of one process, and their servers, which share a port if they are given the same. */
export function createObservability(name: string, options: ObservabilityOptions) {
  const { version, probes, metrics: metricsAt, logger } = options;
  const address = { port: option.required(option.port), host: option.text };
  if (probes) checkOptions('probes', probes, { ...address, details: option.any });
  if (metricsAt) checkOptions('metrics', metricsAt, address);
  const log = logger ?? createLogger({ name });
  const status = createStatus({ name, version, details: probes?.details, telemetry: { log } });
  const metrics = createMetrics({ status, telemetry: { log } });
  const telemetry = resolveTelemetry({ log, metrics, status: status.reporter });
  const isShared = probes?.port && probes.port === metricsAt?.port && probes.host === metricsAt.host;
  const probeServer = probes && createStatusServer({ ...probes, status, ...(isShared && { metrics }), telemetry });
  const metricsServer = isShared ? probeServer : metricsAt && createStatusServer({ ...metricsAt, metrics, telemetry });
  return { status, metrics, telemetry, probeServer, metricsServer };
}
