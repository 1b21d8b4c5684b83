import type { Client } from '@keelson/client';
import { backoffDelay, pause, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, RETRY_BACKOFF } from '@keelson/lifecycle/internal';
import type { Elector, ReleaseOptions } from './elector.js';
import { defaultIdentity, Standing } from './standing.js';
import { Mandate } from './term.js';

export interface SoleElectorOptions {
  readonly client: Client;
  readonly name: string;
  readonly telemetry?: Partial<Telemetry>;
}

/** For a process that is the only replica: it wins at once and needs no Lease, and its work still gets terms. */
export function createSoleElector(options: SoleElectorOptions): Elector {
  checkOptions('createSoleElector', options, {
    client: option.required(option.object),
    name: option.required(option.text),
    telemetry: option.object,
  });
  const telemetry = resolveTelemetry(options.telemetry);
  const identity = defaultIdentity();
  const standing = new Standing(options.name, identity, telemetry);
  let terms = 0;
  let falseStarts = 0;
  return {
    identity,
    access: () => [],
    async campaign(signal) {
      if (falseStarts > 0) await pause(backoffDelay(RETRY_BACKOFF, falseStarts), signal, telemetry.clock);
      signal.throwIfAborted();
      const mandate = new Mandate(terms++, options.client, telemetry.clock);
      const end = () => mandate.end('stopped', 'this replica stopped leading');
      const release = async ({ standAside }: ReleaseOptions = {}) => {
        falseStarts = standAside ? falseStarts + 1 : 0;
        end();
      };
      standing.lead(mandate.term);
      return { term: mandate.term, end, abandon: end, release, [Symbol.asyncDispose]: () => release() };
    },
  };
}
