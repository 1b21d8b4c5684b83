import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { createStatusServer } from '../src/index.js';

/** Serves on loopback until the test ends. `get` sends its path exactly as written, which `fetch` would not. */
export async function serve(sources) {
  const server = createStatusServer({ port: 0, host: '127.0.0.1', ...sources });
  onTestFinished(() => server.stop());
  await server.start();
  const get = (path, options = {}) =>
    new Promise((resolve, reject) => {
      request({ host: '127.0.0.1', port: server.port, path, agent: false, ...options }, (response) => {
        text(response).then((body) => resolve({ code: response.statusCode, headers: response.headers, body }), reject);
      })
        .on('error', reject)
        .end();
    });
  return { server, get, url: `http://127.0.0.1:${server.port}` };
}
