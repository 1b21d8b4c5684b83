import { connect, createServer, type Socket } from 'node:net';

export interface Connection {
  readonly id: number;
  /** Asked to go away. */
  draining: boolean;
}

interface Link extends Connection {
  outer: Socket;
  inner: Socket;
  frozen: boolean;
}

/** The TCP layer in front of the proxy's TLS server: the only place where a connection can go wholly silent. */
export function createRelay(innerPort: number) {
  const links = new Set<Link>();
  const outerSockets = new Set<Socket>();
  let lastId = 0;

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (outer) => {
    const inner = connect({ host: '127.0.0.1', port: innerPort, noDelay: true });
    const link: Link = { id: ++lastId, outer, inner, draining: false, frozen: false };
    links.add(link);
    outerSockets.add(outer);
    const unlink = () => {
      links.delete(link);
      inner.destroy();
    };
    // Broken connections are this proxy's trade. An error closes its socket, and 'close' passes that on.
    outer.on('error', () => {});
    inner.on('error', () => {});
    outer.on('end', () => {
      if (!link.frozen) return;
      // Not even the caller's FIN is answered, but the connection no longer counts as open.
      unlink();
      outer.unref();
    });
    outer.on('close', () => {
      unlink();
      outerSockets.delete(outer);
    });
    inner.on('close', () => {
      if (!link.frozen) outer.destroySoon();
    });
    outer.pipe(inner).pipe(outer);
  });

  return {
    server,
    get openConnections() {
      return links.size;
    },
    /** Finds the connection that reaches the TLS server from this port. */
    find: (port: number | undefined): Connection | undefined =>
      [...links].find(({ inner }) => inner.localPort === port),
    drain() {
      for (const link of links) link.draining = true;
    },
    freeze() {
      for (const link of links) {
        link.frozen = true;
        link.inner.unpipe(link.outer);
        link.outer.unpipe(link.inner).resume();
      }
    },
    reset() {
      for (const outer of outerSockets) {
        // A socket that is already shutting down cannot send a reset.
        if (outer.writableEnded) outer.destroy();
        else outer.resetAndDestroy();
      }
      for (const { inner } of links) inner.destroy();
      links.clear();
      outerSockets.clear();
    },
  };
}
