// A leader that is stopping, with a hook that hangs, when it falls asleep. The first thing it does on waking is to write.
import { existsSync } from 'node:fs';
import process from 'node:process';
import { ConfigMap, createLogger, createManager } from '@keelson/manager';

const { kubeconfig, election, how, wakeFile } = JSON.parse(process.argv[2]);
const manager = createManager({
  name: 'operator',
  kubeconfig,
  leaderElection: election,
  shutdownGraceMs: 120_000,
  logger: createLogger({ level: 'silent' }),
});
const create = (client, name) => client.create(ConfigMap, { metadata: { namespace: election.namespace, name } });

function sleep() {
  if (how === 'SIGSTOP') return process.kill(process.pid, 'SIGSTOP');
  const cell = new Int32Array(new SharedArrayBuffer(4));
  for (let naps = 0; naps < 2_000 && !existsSync(wakeFile); naps++) Atomics.wait(cell, 0, 0, 50);
}

const { term } = await new Promise((resolve) => {
  manager.hooks.on('afterLeaderCacheSync', 'lead', resolve);
  void manager.start();
});
await create(term.client, 'in-time');
await new Promise((resolve) => {
  manager.hooks.on('beforeShutdown', 'hang', () => new Promise(() => resolve()), { timeoutMs: 120_000 });
  void manager.stop();
});

sleep();
const knewOnWaking = term.signal.aborted;
const error = await create(term.client, 'too-late').catch((thrown) => thrown);
// Behind the write on the same connection, so the proxy has seen whatever was sent.
await manager.client.list(ConfigMap, { namespace: election.namespace });
process.send({ knewOnWaking, error: error.name, reason: term.reason });
