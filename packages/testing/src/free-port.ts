import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the range that the kernel hands out by itself, so no outgoing connection takes the port while its server is down.
const FIRST_PORT = 12_000;
const FIRST_EPHEMERAL_PORT = 32_768;
const MAX_ATTEMPTS = 100;

/** A loopback port that was free a moment ago. Nothing reserves it. */
export async function freePort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, FIRST_EPHEMERAL_PORT);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (cause) {
      if (attempt === MAX_ATTEMPTS) throw new Error('cannot find a free port on 127.0.0.1', { cause });
    }
  }
}
