import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the range that the kernel hands out by itself, so no outgoing connection takes the port while its server is down.
const FIRST_PORT = 12_000;
const FIRST_EPHEMERAL_PORT = 32_768;
const MAX_ATTEMPTS = 100;
const RESERVED_MS = 60_000;

/** A free loopback port. For a minute, no other call and no control plane picks it, in any process. */
export async function freePort(): Promise<number> {
  return reservePort(AbortSignal.timeout(RESERVED_MS));
}

/**
 * A free TCP port, which other callers pass over until `signal` aborts, even while nothing listens on it.
 * The claim is the UDP port of the same number: every process sees it, and it ends with its owner.
 */
export async function reservePort(signal: AbortSignal): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, FIRST_EPHEMERAL_PORT);
    const claim = createSocket({ type: 'udp4', signal }).unref();
    try {
      await once(claim.bind(port, '127.0.0.1'), 'listening', { signal });
      const server = createServer().listen(port, '127.0.0.1');
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (cause) {
      signal.throwIfAborted();
      claim.close();
      if (attempt === MAX_ATTEMPTS) throw new Error('cannot find a free port on 127.0.0.1', { cause });
    }
  }
}
