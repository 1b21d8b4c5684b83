import { cp, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { onFreePorts, startDaemon, type Daemon, type Host } from './daemon.js';

/** A copy of etcd's data. It belongs to the control plane that took it, and can be restored many times. */
export interface EtcdSnapshot {
  readonly directory: string;
}

export interface Etcd {
  readonly url: string;
  snapshot(): Promise<EtcdSnapshot>;
  restore(snapshot: EtcdSnapshot): Promise<void>;
  compact(): Promise<void>;
  saveObjects(): Promise<() => Promise<void>>;
}

/** The key and the value are in base64. */
type Stored = Record<'key' | 'value' | 'mod_revision', string>;
type Reply = { header: { revision: string }; kvs?: Stored[] };

/** etcd takes 128 operations at once. */
const MAX_TRANSACTION = 100;

export async function startEtcd(host: Host): Promise<Etcd> {
  const data = join(host.sandbox.directory, 'etcd');
  let url = '';
  let peerUrl = '';
  let daemon: Daemon;

  async function start(): Promise<void> {
    daemon = startDaemon(host, 'etcd', [
      `--data-dir=${data}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--unsafe-no-fsync',
      // A lone member has nobody to wait for before it elects itself.
      '--heartbeat-interval=50',
      '--election-timeout=250',
    ]);
    // Read from the log: after a lost race for the port, a probe would be answered by somebody else's etcd.
    await daemon.waitUntil('is ready', () => daemon.hasLogged('ready to serve client requests'));
  }

  async function call(method: string, body: object): Promise<Reply> {
    const response = await fetch(`${url}/v3/kv/${method}`, {
      method: 'POST',
      headers: { connection: 'close' },
      body: JSON.stringify(body),
      signal: host.signal,
    });
    if (!response.ok) throw new Error(`etcd refused a ${method}: ${await response.text()}`);
    return (await response.json()) as Reply;
  }

  async function saveObjects(): Promise<() => Promise<void>> {
    const saved = new Map((await listObjects({})).map((stored) => [stored.key, stored]));
    return async () => {
      const now = new Map((await listObjects({ keys_only: true })).map(({ key, mod_revision }) => [key, mod_revision]));
      const added = [...now.keys()].filter((key) => !saved.has(key));
      const changed = [...saved.values()].filter(({ key, mod_revision }) => now.get(key) !== mod_revision);
      const changes = [
        ...added.map((key) => ({ request_delete_range: { key } })),
        ...changed.map(({ key, value }) => ({ request_put: { key, value } })),
      ];
      for (let at = 0; at < changes.length; at += MAX_TRANSACTION) {
        await call('txn', { success: changes.slice(at, at + MAX_TRANSACTION) });
      }
    };
  }

  async function listObjects(options: object): Promise<Stored[]> {
    const { kvs = [] } = await call('range', { key: btoa('/registry/'), range_end: btoa('/registry0'), ...options });
    return kvs.filter(({ key }) => !/^\/registry\/(master)?leases\//.test(atob(key)));
  }

  await onFreePorts(host, async (port, peerPort) => {
    url = `http://127.0.0.1:${port}`;
    peerUrl = `http://127.0.0.1:${peerPort}`;
    await rm(data, { recursive: true, force: true });
    await start();
  });

  return {
    url,
    saveObjects,
    async snapshot() {
      const directory = await mkdtemp(`${data}-snapshot-`);
      // The copy of a paused etcd is what a crash would leave, which etcd recovers from; and no watch is broken.
      void daemon.kill('SIGSTOP');
      try {
        await cp(data, directory, { recursive: true, filter: (path) => !path.endsWith('.tmp') });
      } finally {
        void daemon.kill('SIGCONT');
      }
      return { directory };
    },
    async restore({ directory }) {
      await daemon.kill('SIGKILL');
      await rm(data, { recursive: true });
      await cp(directory, data, { recursive: true });
      await start();
    },
    async compact() {
      // Two writes, because a watch from version n needs only revision n + 1.
      const { header } = await call('put', { key: btoa('keelson_compaction') });
      const revision = String(BigInt(header.revision) + 1n);
      // The API server's own compactor announces itself under this key, and the watch cache follows it.
      await call('put', { key: btoa('compact_rev_key'), value: btoa(revision) });
      await call('compaction', { revision, physical: true });
    },
  };
}
