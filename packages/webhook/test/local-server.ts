import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createManualClock } from '@keelson/lifecycle';
import { onTestFinished } from 'vitest';
import { issueAuthority, issueServingPair } from '../src/certificates/issue.js';
import { createWebhookServer } from '../src/index.js';
import { open } from './caller.js';
import { createRecorder } from './recorder.js';

export async function issue(validityMs = 3_600_000) {
  const authority = await issueAuthority('test', validityMs);
  const { cert, key } = await issueServingPair(authority, ['127.0.0.1']);
  return { ca: authority.cert, files: { 'tls.crt': cert, 'tls.key': key } };
}

/** A server on a manual clock, whose certificates are mounted the way that the kubelet mounts a Secret. */
export async function createLocalServer(options = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'keelson-webhook-'));
  let generation = 0;
  async function mount(files: Record<string, string>) {
    const folder = `..${++generation}`;
    await mkdir(join(directory, folder));
    for (const [file, content] of Object.entries(files)) await writeFile(join(directory, folder, file), content);
    await symlink(folder, join(directory, '..data_tmp'));
    await rename(join(directory, '..data_tmp'), join(directory, '..data'));
  }
  const { ca, files } = await issue();
  await mount(files);
  for (const file of Object.keys(files)) await symlink(`..data/${file}`, join(directory, file));

  const recorder = createRecorder();
  const clock = createManualClock();
  const telemetry = { ...recorder.telemetry, clock };
  const server = createWebhookServer({
    name: 'test',
    host: '127.0.0.1',
    port: 0,
    certificates: { directory },
    telemetry,
    ...options,
  });
  const overrun = new AbortController();
  onTestFinished(async () => {
    overrun.abort();
    await server.stop();
    await rm(directory, { recursive: true });
  });
  return {
    ...recorder,
    server,
    clock,
    ca,
    files,
    mount,
    overrun,
    start: (signal?: AbortSignal) => server.start({ signal, overrun: overrun.signal }),
    post(path: string, body: string, given = {}) {
      const { sent, reply } = open(server.port, path, { ca, ...given });
      sent.end(body);
      return reply;
    },
  };
}
