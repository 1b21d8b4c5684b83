import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const PRELUDE = `
  import { spawnSync } from 'node:child_process';
  import { createService } from '@keelson/lifecycle';
  import { createLogger, createMetrics, createStatus, createStatusServer } from '@keelson/status';
  const log = createLogger({ name: 'app' });
  const flood = (lines) => { for (let line = 0; line < lines; line++) log.info({ line }, 'x'.repeat(1_000)); };
`;

/** Floods its log once it serves, and prints its port from a timer after that. */
const service = (before = '') => `
  const status = createStatus({ name: 'app' });
  const server = createStatusServer({ host: '127.0.0.1', port: 0, status, metrics: createMetrics() });
  async function start() {
    await server.start();
    log.info('first');
    ${before}
    flood(6_000);
    setTimeout(() => console.log(server.port));
  }
  await createService({ name: 'app', start, stop: () => server.stop(), telemetry: { log } }).run();
`;

/** Runs a program whose standard error is a real pipe, as in a container, which nobody reads until `read` is called. */
function launch(program) {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-pipe-'));
  const path = join(folder, 'stderr');
  execFileSync('mkfifo', [path]);
  const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeEnd = openSync(path, 'w');
  const child = spawn(process.execPath, ['--input-type=module', '--eval', PRELUDE + program], {
    cwd: import.meta.dirname,
    stdio: ['ignore', 'pipe', writeEnd],
  });
  closeSync(writeEnd);
  let reader;
  const open = () => (reader ??= new Socket({ fd: readEnd, writable: false }));
  onTestFinished(() => {
    child.kill('SIGKILL');
    open().destroy();
    rmSync(folder, { recursive: true });
  });
  const printed = once(child.stdout, 'data').then(([data]) => String(data).trim());
  return {
    child,
    printed,
    exitCode: once(child, 'exit').then(([code]) => code),
    get: async (path) => (await fetch(`http://127.0.0.1:${await printed}${path}`)).text(),
    hangUp: () => open().destroy(),
    read() {
      const output = { text: '', ended: once(open().setEncoding('utf8'), 'end') };
      reader.on('data', (chunk) => (output.text += chunk));
      return output;
    },
  };
}

const droppedOf = (metrics) => Number(/^keelson_log_lines_dropped_total (\d+)$/m.exec(metrics)[1]);

it.each([
  ['', ''],
  [', after a child process has shared it', "spawnSync('true', { stdio: 'inherit' });"],
])('answers probes, runs timers and exits on SIGTERM while the pipe is blocked%s', async (_, before) => {
  const { child, get, exitCode } = launch(service(before));
  expect(await get('/healthz')).toBe('ok');
  child.kill('SIGTERM');
  expect(await exitCode).toBe(0);
});

it('keeps the first lines whole and in order, and counts those that it drops', async () => {
  const { child, get, read } = launch(service());
  const dropped = droppedOf(await get('/metrics'));
  const output = read();
  await expect.poll(() => output.text.includes('"dropped"')).toBe(true);
  child.kill('SIGTERM');
  await output.ended;
  const lines = output.text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const kept = lines.flatMap(({ line }) => line ?? []);
  expect(kept).toEqual([...kept.keys()]);
  // "app has started" was dropped too.
  expect(kept.length + dropped).toBe(6_001);
  expect(lines.slice(1 + kept.length)).toMatchObject([
    { level: 'warn', name: 'app', dropped },
    { msg: 'app is stopping' },
    { msg: 'app has stopped' },
  ]);
});

it.each([
  ['an ordinary exit', "log.info('last');", 0],
  ['process.exit()', "log.info('last'); process.exit(3);", 3],
  ['a crash', "log.info('last'); throw new Error('crashed');", 1],
  ['the end of an exit handler', "process.on('exit', () => { flood(200); log.info('last'); });", 0],
])('writes the lines that are still waiting at %s', async (_, ending, code) => {
  const { printed, read, exitCode } = launch(`flood(1_000); console.log('flooded'); ${ending}`);
  await printed;
  const output = read();
  await output.ended;
  expect(output.text).toMatch(/"line":999,.*"msg":"last"/s);
  expect(await exitCode).toBe(code);
});

it('exits after a crash while the pipe is blocked', async () => {
  expect(await launch("flood(1_000); throw new Error('crashed');").exitCode).toBe(1);
});

it('goes on when the reader has gone', async () => {
  const { child, get, hangUp, exitCode } = launch(service());
  hangUp();
  expect(droppedOf(await get('/metrics'))).toBeGreaterThanOrEqual(6_000);
  child.kill('SIGTERM');
  expect(await exitCode).toBe(0);
});
