import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** A storage service on loopback. It chooses ids, lists with a lag, deletes slowly, and limits each account's rate. */
export async function startService({ listLagMs = 100, deleteMs = 100, perSecond = Infinity } = {}) {
  const buckets = new Map();
  const accounts = new Map();
  const service = {
    url: '',
    requests: [],
    /** Awaited between a request's effect and its reply. With `'drop'`, the reply is lost. */
    beforeReply: (_request) => undefined,
    /** Gives the account a new key, which ends the old one. */
    rotate(name) {
      const account = { pausedUntil: 0, recent: [], ...accounts.get(name), name, key: randomUUID() };
      accounts.set(name, account);
      return account.key;
    },
    pause: (name, ms) => void (accounts.get(name).pausedUntil = performance.now() + ms),
    buckets: () => [...buckets.values()].filter(({ goneAt }) => !(goneAt <= performance.now())),
    reset: () => buckets.clear(),
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };

  function answer(account, method, url, body) {
    const now = performance.now();
    if (!account) return [401];
    account.recent = [...account.recent.filter((at) => at > now - 1_000), now];
    if (account.recent.length > perSecond && account.pausedUntil <= now) account.pausedUntil = now + 1_000;
    if (account.pausedUntil > now) return [429, {}, { 'retry-after': Math.ceil((account.pausedUntil - now) / 1_000) }];
    const own = service.buckets().filter((bucket) => bucket.account === account.name);
    if (method === 'POST') {
      const bucket = { ...body, id: `b-${randomUUID()}`, account: account.name, listedAt: now + listLagMs };
      buckets.set(bucket.id, bucket);
      return [201, bucket];
    }
    if (method === 'GET')
      return [200, own.filter(({ tag, listedAt }) => tag === url.searchParams.get('tag') && listedAt <= now)];
    const bucket = own.find(({ id }) => url.pathname === `/buckets/${id}`);
    if (!bucket) return [service.buckets().some(({ id }) => url.pathname === `/buckets/${id}`) ? 403 : 410];
    return [200, Object.assign(bucket, method === 'PUT' ? body : { goneAt: bucket.goneAt ?? now + deleteMs })];
  }

  const server = createServer(async (request, reply) => {
    const { method, url, headers } = request;
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const account = [...accounts.values()].find(({ key }) => headers.authorization === `Bearer ${key}`);
    const [status, result = {}, more] = answer(account, method, new URL(url, service.url), JSON.parse(body || '{}'));
    const record = { method, url, status, account: account?.name, at: performance.now() };
    service.requests.push(record);
    if ((await service.beforeReply(record)) === 'drop') reply.destroy();
    else reply.writeHead(status, more).end(JSON.stringify(result));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  service.url = `http://127.0.0.1:${server.address().port}`;
  return service;
}
