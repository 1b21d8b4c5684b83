import type { Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry } from '@keelson/lifecycle/internal';
import { ApiClient } from './api-client.js';
import type { ClosableClient } from './client.js';
import { createCredentialSource, type KubeconfigSource } from './credentials/source.js';
import { ResponseReporter } from './response-reporter.js';

export interface ClientOptions {
  /** A path, `{ text }`, or a client-node `KubeConfig`. @defaultValue `KUBECONFIG`, the pod's account, the home file */
  readonly kubeconfig?: KubeconfigSource;
  /** The user agent, and the field manager unless a write gives another. @defaultValue 'keelson' */
  readonly name?: string;
  /** The deadline of a request. @defaultValue 30_000 */
  readonly timeoutMs?: number;
  readonly telemetry?: Partial<Telemetry>;
}

/** Reads no file and opens no socket until the first request. */
export function createClient(options: ClientOptions = {}): ClosableClient {
  checkOptions('createClient', options, {
    kubeconfig: option.any,
    name: option.rule('printable ASCII', (value) => typeof value === 'string' && /^[ -~]+$/.test(value)),
    timeoutMs: option.duration,
    telemetry: option.object,
  });
  const { kubeconfig, name = 'keelson', timeoutMs = 30_000 } = options;
  const credentials = createCredentialSource({ kubeconfig });
  const telemetry = resolveTelemetry(options.telemetry);
  return ApiClient.open(
    {
      credentials,
      responses: new ResponseReporter(telemetry),
      tracer: telemetry.tracer,
      userAgent: name,
      fieldManager: name,
      timeoutMs,
      signals: [],
      guards: [],
      writeHeaders: () => ({}),
    },
    () => credentials.close(),
  );
}
