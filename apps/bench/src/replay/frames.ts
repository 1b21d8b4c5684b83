import { FIRST_VERSION } from './gate.js';

/** One recorded event, with room for a new resource version, so that a recording can be played in a loop. */
export interface Frame {
  readonly bytes: Buffer;
  readonly versionAt: number;
}

const PLACEHOLDER = '#'.repeat(String(FIRST_VERSION).length);
const MAGIC_BYTES = 4;

const frameOf = (bytes: Buffer): Frame => ({ bytes, versionAt: bytes.indexOf(PLACEHOLDER) });

export function withVersion({ bytes, versionAt }: Frame, version: number): Buffer {
  const copy = Buffer.from(bytes);
  copy.write(String(version), versionAt);
  return copy;
}

export function jsonFrame(line: string): Frame {
  return frameOf(Buffer.from(`${line.replace(/"resourceVersion":"\d+"/, `"resourceVersion":"${PLACEHOLDER}"`)}\n`));
}

/** The version lies at WatchEvent.object, RawExtension.raw, past the magic, then Unknown.raw, metadata and field 6. */
export function protobufFrame(event: Buffer): Frame {
  const edited = edit(event, [2, 1], (raw) =>
    Buffer.concat([
      raw.subarray(0, MAGIC_BYTES),
      edit(raw.subarray(MAGIC_BYTES), [2, 1, 6], () => Buffer.from(PLACEHOLDER)),
    ]),
  );
  const length = Buffer.alloc(4);
  length.writeUInt32BE(edited.length);
  return frameOf(Buffer.concat([length, edited]));
}

/** Replaces a nested field. Every field before it has to be length-delimited, which holds on this path. */
function edit(message: Buffer, [field, ...deeper]: number[], change: (value: Buffer) => Buffer): Buffer {
  if (field === undefined) return change(message);
  for (let tagAt = 0; (message[tagAt]! & 7) === 2;) {
    let start = tagAt + 1;
    let length = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      length |= (message[start]! & 0x7f) << shift;
      more = message[start++]! > 0x7f;
    }
    if (message[tagAt]! >> 3 === field) {
      const value = edit(message.subarray(start, start + length), deeper, change);
      return Buffer.concat([
        message.subarray(0, tagAt + 1),
        varint(value.length),
        value,
        message.subarray(start + length),
      ]);
    }
    tagAt = start + length;
  }
  throw new Error(`a recorded protobuf event lacks field ${field}`);
}

function varint(value: number): Buffer {
  return value < 0x80 ? Buffer.of(value) : Buffer.concat([Buffer.of((value & 0x7f) | 0x80), varint(value >> 7)]);
}
