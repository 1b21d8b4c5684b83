import type { Counter, Telemetry } from '@keelson/lifecycle';

const MAX_REMEMBERED_WARNINGS = 1_000;
const WARNING = /299 \S+ "((?:[^"\\]|\\.)*)"/g;

/** Counts replies, and logs each of the server's warnings once. */
export class ResponseReporter {
  readonly #telemetry: Telemetry;
  readonly #counters = new Map<string, Counter>();
  readonly #warned = new Set<string>();

  constructor(telemetry: Telemetry) {
    this.#telemetry = telemetry;
  }

  count(host: string, method: string, code: number | '<error>'): void {
    const key = `${method} ${code}`;
    let counter = this.#counters.get(key);
    if (!counter) {
      counter = this.#telemetry.metrics.counter({
        name: 'rest_client_requests_total',
        help: 'Requests to the API server, by status code, method and host.',
        labels: { code: String(code), method, host },
      });
      this.#counters.set(key, counter);
    }
    counter.inc();
  }

  warn(header: string): void {
    // The server writes UTF-8, and Node reads one character for each byte.
    for (const [, quoted] of Buffer.from(header, 'latin1').toString().matchAll(WARNING)) {
      const warning = quoted!.replace(/\\(.)/g, '$1');
      if (this.#warned.has(warning)) continue;
      if (this.#warned.size >= MAX_REMEMBERED_WARNINGS) this.#warned.clear();
      this.#warned.add(warning);
      this.#telemetry.log.warn({ warning }, 'the API server sent a warning');
    }
  }
}
