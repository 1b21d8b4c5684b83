import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import type { AddressInfo, Server, Socket } from 'node:net';
import { pipeline } from 'node:stream';
import type { Duplex } from 'node:stream';

type OnFinished = (cleanUp: () => void) => void;

export async function listen(server: Server, onFinished: OnFinished, host = '127.0.0.1') {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  });
  onFinished(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  await once(server.listen(0, host), 'listening');
  return { port: (server.address() as AddressInfo).port, sockets };
}

/** Both proxies note the target that was asked for, but only ever connect to `upstreamPort` on loopback. */
export async function startConnectProxy(upstreamPort: number, onFinished: OnFinished, login?: string) {
  const targets: string[] = [];
  const server = createHttpServer().on('connect', (request, socket) => {
    if (login && request.headers['proxy-authorization'] !== `Basic ${btoa(login)}`) {
      return void socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    }
    targets.push(request.url!);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    relay(socket, upstreamPort);
  });
  return { ...(await listen(server, onFinished)), targets };
}

/** SOCKS5 with a password, for targets given by name. */
export async function startSocksProxy(upstreamPort: number, onFinished: OnFinished, login: string) {
  const targets: string[] = [];
  const server = createServer((socket) => {
    socket.once('data', () => {
      socket.write(Buffer.of(5, 2));
      socket.once('data', (auth) => {
        const end = 2 + auth[1];
        if (`${auth.subarray(2, end)}:${auth.subarray(end + 1)}` !== login) return void socket.end(Buffer.of(1, 1));
        socket.write(Buffer.of(1, 0));
        socket.once('data', (request) => {
          targets.push(`${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`);
          socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
          relay(socket, upstreamPort);
        });
      });
    });
  });
  return { ...(await listen(server, onFinished)), targets };
}

function relay(socket: Duplex, port: number) {
  pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
}
