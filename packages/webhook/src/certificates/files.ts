import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pause, type Telemetry } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { checkKeyPair, expiryOf, type KeyPair } from './key-pair.js';
import type { CertificateSink, CertificateSource } from './source.js';

/** Polled, since a watch on a file does not follow the kubelet's swap of a symlink above it. */
const POLL_INTERVAL_MS = 1_000;

export function createFileSource(directory: string, { clock, log }: Telemetry): CertificateSource {
  let served: (KeyPair & { readonly expiresAt: number }) | undefined;

  async function refresh(sink: CertificateSink, signal: AbortSignal): Promise<void> {
    try {
      const read = (file: string) => readFile(join(directory, file), { encoding: 'utf8', signal });
      const pair = { cert: await read('tls.crt'), key: await read('tls.key') };
      if (pair.cert !== served?.cert || pair.key !== served.key) {
        checkKeyPair(pair, 'tls');
        sink.present(pair);
        if (served) log.info({ directory }, 'reloaded the webhook certificate');
        served = { ...pair, expiresAt: expiryOf(pair.cert) };
      }
    } catch (cause) {
      const meanwhile = served ? '; the last good pair is still served' : '';
      const why = toError(cause).message;
      throw new Error(`cannot load the webhook certificate from ${directory}: ${why}${meanwhile}`, { cause });
    }
    const expiredAt = served.expiresAt <= Date.now() ? new Date(served.expiresAt).toISOString() : undefined;
    sink.setTrouble(expiredAt ? new Error(`the certificate in ${directory} expired at ${expiredAt}`) : undefined);
  }

  return {
    access: () => [],
    async load(starting, sink) {
      await refresh(sink, starting);
      return async (signal) => {
        for (;;) {
          await pause(POLL_INTERVAL_MS, signal, clock);
          if (signal.aborted) return;
          await refresh(sink, signal).catch((error: Error) => sink.setTrouble(error));
        }
      };
    },
  };
}
