import type { Client } from '@keelson/client';
import { backoffDelay, pause, type Telemetry } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, RETRY_BACKOFF } from '@keelson/lifecycle/internal';
import { ALREADY_CAMPAIGNING, type Elector, type ReleaseOptions } from './elector.js';
import { defaultIdentity, LeadershipReporter } from './leadership-reporter.js';
import { TermController } from './term.js';
import { runTerms } from './terms.js';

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
  const leadership = new LeadershipReporter(options.name, identity, telemetry);
  const { clock } = telemetry;
  let terms = 0;
  let falseStarts = 0;
  let busy = false;
  const elector: Elector = {
    identity,
    run: (work, given) => runTerms(elector, work, given, telemetry),
    access: () => [],
    checkAccess: async () => {},
    async campaign(signal) {
      if (busy) throw new Error(ALREADY_CAMPAIGNING);
      busy = true;
      if (falseStarts > 0) await pause(backoffDelay(RETRY_BACKOFF, falseStarts), signal, clock);
      busy = !signal.aborted;
      signal.throwIfAborted();
      // A later term has a predecessor like any other, whose last writes may have had no answer.
      const wonAt = terms > 0 ? clock.now() : undefined;
      const controller = new TermController(terms++, options.client, clock);
      const end = () => controller.end('stopped', 'this replica stopped leading');
      let released = false;
      const release = async ({ standAside }: ReleaseOptions = {}) => {
        if (released) return;
        released = true;
        falseStarts = standAside ? falseStarts + 1 : 0;
        end();
        busy = false;
      };
      leadership.lead(controller.term);
      const abandon = () => void release();
      const { term, guard } = controller;
      return { term, guard, wonAt, end, abandon, release, [Symbol.asyncDispose]: () => release() };
    },
  };
  return elector;
}
