import { createInterface } from 'node:readline';
import type { ControlPlane } from '@keelson/testing';
import { askUpstream } from './replay/upstream.js';

/** The sum of the API server's counters whose name and labels match. */
export async function countOnServer(plane: ControlPlane, series: RegExp): Promise<number> {
  const lines = (await plane.kubectl(['get', '--raw', '/metrics'])).split('\n');
  return lines.filter((line) => series.test(line)).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/** On an etcd that is too old, a streaming list begins with an error. */
export async function servesStreamingLists(plane: ControlPlane): Promise<boolean> {
  const query = 'watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true';
  const reply = await askUpstream(plane, { path: `/api/v1/namespaces?${query}&timeoutSeconds=10`, headers: {} });
  const first = await createInterface(reply)[Symbol.asyncIterator]().next();
  reply.destroy();
  return !first.done && (JSON.parse(first.value) as { type?: string }).type === 'ADDED';
}
