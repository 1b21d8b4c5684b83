import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import type { ControlPlane } from '@keelson/testing';
import { digest, type Item } from '../contenders/digest.js';
import type { Kind } from '../contenders/protocol.js';
import { inParallel, listAll, pathOf } from '../data/collections.js';
import { podStatus } from '../data/pods.js';
import { widgetStatus } from '../data/widgets.js';
import { jsonFrame, protobufFrame, withVersion, type Frame } from './frames.js';
import { createGate, eventsSeen, FIRST_VERSION, whenAborted } from './gate.js';
import { PROTOBUF, type Feed } from './server.js';
import { askUpstream } from './upstream.js';

/** Two, so that each event in the loop differs from the object's last. */
const ROUNDS = 2;

interface Track {
  readonly list: Buffer;
  readonly frames: Frame[];
}

export interface Recording {
  readonly kind: Kind;
  readonly json: Track;
  readonly protobuf?: Track;
}

/** Records a list and a watch of the real server, while the status of each object in the namespace changes. */
export async function record(plane: ControlPlane, kind: Kind, namespace: string): Promise<Recording> {
  const objects = await listAll(plane, kind, namespace);
  const version = Math.max(...objects.map(({ metadata }) => Number(metadata.resourceVersion)));
  const path = `${pathOf(kind, namespace)}?resourceVersion=${version}`;

  async function open(accept: string, split: (reply: IncomingMessage) => AsyncIterable<Frame>) {
    const ask = async (query: string) => {
      const reply = await askUpstream(plane, { path: path + query, headers: { accept } });
      if (reply.statusCode !== 200) throw new Error(`cannot record ${kind}: ${await buffer(reply)}`);
      return reply;
    };
    const list = await buffer(await ask(''));
    return async (): Promise<Track> => {
      const reply = await ask('&watch=true&timeoutSeconds=600');
      const frames = [];
      for await (const frame of split(reply)) if (frames.push(frame) === objects.length * ROUNDS) break;
      reply.destroy();
      if (frames.length < objects.length * ROUNDS) throw new Error(`cannot record ${kind}: the watch ended early`);
      return { list, frames };
    };
  }

  async function change(): Promise<void> {
    for (let round = 1; round <= ROUNDS; round++) {
      await inParallel(objects, ({ metadata: { name } }) => {
        const status = (kind === 'pods' ? podStatus : widgetStatus)(Number(name.split('-').at(-1)), round);
        const manager = kind === 'pods' ? 'kubelet' : 'widget-operator';
        return plane.request('PATCH', `${pathOf(kind, namespace, name)}/status?fieldManager=${manager}`, { status });
      });
    }
  }

  const readJson = await open('application/json', jsonFrames);
  const readProtobuf = kind === 'pods' ? await open(PROTOBUF, protobufFrames) : undefined;
  // The events are read afterwards, from the server's history: it drops a live watcher that falls behind.
  await change();
  // Its cache trails the writes, and the changes that it has yet to take in would reach the watcher live.
  await listAll(plane, kind, namespace);
  const [json, protobuf] = await Promise.all([readJson(), readProtobuf?.()]);
  return { kind, json, protobuf };
}

async function* jsonFrames(reply: IncomingMessage): AsyncIterable<Frame> {
  for await (const line of createInterface(reply)) yield jsonFrame(line);
}

async function* protobufFrames(reply: IncomingMessage): AsyncIterable<Frame> {
  let rest = Buffer.alloc(0);
  for await (const chunk of reply) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= 4 && rest.length >= 4 + rest.readUInt32BE()) {
      const end = 4 + rest.readUInt32BE();
      yield protobufFrame(rest.subarray(4, end));
      rest = rest.subarray(end);
    }
  }
}

/** Serves the recorded list and, once the gate opens, `count` events as fast as the caller takes them. */
export function play({ kind, json, protobuf }: Recording, count: number) {
  const gate = createGate();
  const eventAt = ({ frames }: Track, at: number) => withVersion(frames[at % frames.length]!, FIRST_VERSION + at + 1);
  const formats = new Set<string>();
  const feed: Feed = {
    kind,
    protobuf: protobuf !== undefined,
    list: (asked) => [(asked.protobuf ? protobuf! : json).list],
    async *watch(asked) {
      formats.add(asked.protobuf ? 'protobuf' : 'json');
      await gate.wait(asked.signal);
      for (let at = eventsSeen(asked.query); at < count && !asked.signal.aborted; at++) {
        yield eventAt(asked.protobuf ? protobuf! : json, at);
      }
      await whenAborted(asked.signal);
    },
  };

  const { items } = JSON.parse(String(json.list)) as { items: Item[] };
  for (let at = Math.max(0, count - json.frames.length); at < count; at++) {
    items.push((JSON.parse(String(eventAt(json, at))) as { object: Item }).object);
  }
  const atEnd = new Map(items.map((item) => [item.metadata.name, item]));
  return { feed, gate, formats, lastVersion: String(FIRST_VERSION + count), digest: digest(atEnd.values()) };
}
