import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { request } from 'node:https';

/** A reply as it arrives. `done` says how it ended. */
function follow(start) {
  const reply = { status: undefined, headers: {}, text: '', ending: undefined, done: undefined, stream: undefined };
  reply.done = new Promise((resolve) => {
    const finish = (ending) => resolve(Object.assign(reply, { ending: reply.ending ?? ending }));
    start(reply, finish);
  });
  return reply;
}

export function sendHttp1(url, { method = 'GET', path, body = undefined, ...options }) {
  return follow((reply, finish) => {
    reply.stream = request(url, { method, path, agent: false, ...options }, (response) => {
      Object.assign(reply, { status: response.statusCode, headers: response.headers });
      response.setEncoding('utf8').on('data', (text) => (reply.text += text));
      response.on('end', () => finish('complete')).on('error', () => finish('reset'));
    });
    reply.stream.on('error', () => finish('reset')).end(body);
  });
}

/** One HTTP/2 connection. */
export function connectHttp2({ url, caFile }, token) {
  const session = connect(url, { ca: readFileSync(caFile) }).on('error', () => {});
  const send = ({ method = 'GET', path, headers = {}, body = undefined }) =>
    follow((reply, finish) => {
      const stream = session.request({
        ':method': method,
        ':path': path,
        authorization: `Bearer ${token}`,
        ...headers,
      });
      reply.stream = stream;
      stream.on('response', (headers) => Object.assign(reply, { status: headers[':status'], headers }));
      stream.setEncoding('utf8').on('data', (text) => (reply.text += text));
      stream.on('error', () => finish('reset')).on('close', () => finish(stream.rstCode ? 'reset' : 'complete'));
      if (!stream.writableEnded) stream.end(body);
    });
  return { session, send };
}
