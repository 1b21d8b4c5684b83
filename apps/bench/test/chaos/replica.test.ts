import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Checker } from '../../src/chaos/checker.js';
import { Replica } from '../../src/chaos/replica.js';

/** Runs a script as a replica, and resolves with what the checker makes of its first exit. */
async function judge(script, { signal, terminationGraceMs } = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'keelson-replica-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const [main, logFile] = [join(folder, 'main.mjs'), join(folder, 'log')];
  await writeFile(main, `setInterval(() => {}, 1_000); ${script}; console.log('up');`);
  const checker = new Checker([]);
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const onExit = (exit) => {
    checker.note(exit);
    over.abort();
  };
  const replica = new Replica({
    name: 'one',
    main,
    logFile,
    proxy: { kubeconfig: 'none' },
    terminationGraceMs,
    onExit,
  });
  const running = replica.run(over.signal);
  if (signal) {
    await expect.poll(() => readFile(logFile, 'utf8')).toContain('up');
    await replica.end(signal);
  }
  await running;
  return checker.violations.map(({ message }) => message);
}

it.each(['SIGTERM', 'SIGKILL'])('passes a process that ends as it should on %s', async (signal) => {
  expect(await judge(`process.on('SIGTERM', () => process.exit(0))`, { signal })).toEqual([]);
});

it('fails a process that crashes on SIGTERM', async () => {
  const script = `process.on('SIGTERM', () => { throw new TypeError('broken') })`;
  expect(await judge(script, { signal: 'SIGTERM' })).toEqual([
    expect.stringContaining('exit code 1 on SIGTERM (TypeError: broken)'),
  ]);
});

it('fails a process that hangs on SIGTERM', async () => {
  expect(await judge(`process.on('SIGTERM', () => {})`, { signal: 'SIGTERM', terminationGraceMs: 50 })).toEqual([
    expect.stringContaining('hung on SIGTERM'),
  ]);
});

it('fails a process that gives up with an error message', async () => {
  expect(await judge(`process.stderr.write('error: no luck\\n', () => process.exit(1))`)).toEqual([
    expect.stringContaining('exit code 1 unasked (error: no luck)'),
  ]);
});
