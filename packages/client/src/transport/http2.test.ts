import { once } from 'node:events';
import http2 from 'node:http2';
import { Duplex } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import { Http2Connection } from './http2.js';

const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR } = http2.constants;

/** A connection with no socket. What the server writes in one turn reaches the client in one read. */
async function connect(serve) {
  const held = [];
  const deliver = () => held.length > 0 && near.push(Buffer.concat(held.splice(0)));
  const end = (onChunk) =>
    new Duplex({
      read() {},
      write(chunk, _encoding, done) {
        onChunk(chunk);
        done();
      },
    });
  const near = end((chunk) => setImmediate(() => far.push(chunk)));
  const far = end((chunk) => held.push(chunk));
  const server = http2.createServer().on(
    'stream',
    (stream) =>
      void serve(
        stream.on('error', () => {}),
        deliver,
      ),
  );
  server.emit('connection', far);
  const connection = new Http2Connection(new URL('http://server'), near, () => {});
  onTestFinished(() => {
    connection.destroy();
    far.destroy();
  });
  const pump = setInterval(deliver, 1);
  await connection.handshake(new AbortController().signal).finally(() => clearInterval(pump));
  const get = () =>
    connection.send({ method: 'GET', path: '/', headers: {}, signal: new AbortController().signal, onSend() {} });
  return { connection, near, get };
}

it.each([
  ['a body', 'all of it', () => {}],
  ['no body', '', () => {}],
  ['a body and a goodbye', 'all of it', (session) => session.goaway()],
])('takes a reply with %s for whole when all of it comes in one read', async (_name, text, after) => {
  const { get } = await connect(async (stream, deliver) => {
    stream.respond();
    stream.end(text);
    after(stream.session);
    await once(stream, 'close');
    deliver();
  });
  const { body } = await get();
  expect(String(await body.whole(Infinity))).toBe(text);
});

/** RST_STREAM for the first stream. Node's server would end the body before it sent one. */
const resetFrame = (code) => Buffer.from([0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, code]);

it.each([
  ['the server cancels it', ({ near }) => near.push(resetFrame(NGHTTP2_CANCEL))],
  ['the server fails in it', ({ near }) => near.push(resetFrame(NGHTTP2_INTERNAL_ERROR))],
  ['its socket closes', ({ near }) => near.destroy()],
  ['its connection is destroyed', ({ connection }) => connection.destroy()],
])('does not take half a reply for whole when %s', async (_name, cut) => {
  const { get, ...ends } = await connect((stream, deliver) => {
    stream.respond();
    stream.write('half', deliver);
  });
  const { body } = await get();
  cut(ends);
  await expect(body.whole(Infinity)).rejects.toThrow(/cut short|INTERNAL_ERROR/);
});
