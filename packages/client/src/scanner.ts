import { MAX_OBJECT_BYTES, notJson, parse, tooLarge } from './json.js';

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const EMPTY = Buffer.alloc(0);

/** The scan's state is one number: the depth of nesting times LEVEL, plus one of these modes. */
const IN_STRING = 0x100;
const IN_ESCAPE = 0x200;
const MODE = IN_STRING | IN_ESCAPE;
const LEVEL = 0x400;

/** What a byte adds to the state, by mode and byte. A look-up has no branch for the processor to guess wrong. */
const TRANSITIONS = new Int16Array(IN_ESCAPE + 0x100).fill(IN_STRING - IN_ESCAPE, IN_ESCAPE);
TRANSITIONS[OPEN_OBJECT] = TRANSITIONS[OPEN_ARRAY] = LEVEL;
TRANSITIONS[CLOSE_OBJECT] = TRANSITIONS[CLOSE_ARRAY] = -LEVEL;
TRANSITIONS[QUOTE] = IN_STRING;
TRANSITIONS[IN_STRING | QUOTE] = -IN_STRING;
TRANSITIONS[IN_STRING | BACKSLASH] = IN_ESCAPE - IN_STRING;

const isSpace = (byte: number) => byte === 0x20 || byte === NEWLINE || byte === 0x0d || byte === 0x09;
const isLowerCase = (byte: number) => byte >= 0x61 && byte <= 0x7a;

/** One level on the way from the top of the JSON down to `managedFields`. */
interface Step {
  readonly opener: number;
  /** Quoted, as it stands in the input. Absent where the parent is an array, or nothing. */
  readonly key?: Buffer;
}

const step = (opener: number, key?: string): Step => ({ opener, key: key ? Buffer.from(`"${key}"`) : undefined });
const TO_MANAGED_FIELDS = [step(OPEN_OBJECT, 'metadata'), step(OPEN_ARRAY, 'managedFields')];
const LAYOUTS = {
  list: { itemDepth: 3, path: [step(OPEN_OBJECT), step(OPEN_ARRAY, 'items'), step(OPEN_OBJECT), ...TO_MANAGED_FIELDS] },
  watch: { itemDepth: 1, path: [step(OPEN_OBJECT), step(OPEN_OBJECT, 'object'), ...TO_MANAGED_FIELDS] },
  object: { itemDepth: 1, path: [step(OPEN_OBJECT), ...TO_MANAGED_FIELDS] },
};

/**
 * Splits a list into its items, or a watch into its events, as the bytes arrive. One `JSON.parse` of a whole list would
 * stall the event loop for seconds. It also cuts `metadata.managedFields` out before parsing, which halves the work.
 *
 * It tracks only strings and nesting; `JSON.parse` judges each piece. Its buffer grows to a few times the largest item.
 */
export class Scanner {
  readonly #path: readonly Step[];
  readonly #itemDepth: number;
  readonly #cutDepth: number;
  readonly #maxBytes: number;

  /** Holds the unfinished piece, and after it as much room to join an item's halves. Every offset below points into it. */
  #buffer: Buffer = EMPTY;
  #length = 0;
  #position = 0;
  #pieceStart = 0;
  /** Within the managed fields: how their end is being looked for. */
  #cutting: 'by search' | 'by scan' | undefined;
  #stringStart = 0;
  #cutStart = 0;
  #cutEnd = 0;

  #state = 0;
  /** How many of the open levels lie on the path. */
  #matched = 0;
  /** A list's text around its items. */
  #envelope = '';
  #commaDue = false;
  #itemDue = false;
  #oneItemPerLine: boolean;

  constructor(layout: keyof typeof LAYOUTS, keepManagedFields: boolean, maxBytes = MAX_OBJECT_BYTES) {
    const { path, itemDepth } = LAYOUTS[layout];
    this.#path = keepManagedFields ? path.slice(0, itemDepth) : path;
    this.#itemDepth = itemDepth;
    this.#cutDepth = path.length;
    this.#maxBytes = maxBytes;
    this.#oneItemPerLine = layout !== 'list';
  }

  /** One whole object, without its managed fields. */
  static parseOne(bytes: Buffer): unknown {
    const scanner = new Scanner('object', false);
    scanner.append([bytes]);
    const item = scanner.next();
    if (!item || scanner.next() || scanner.unfinished) throw notJson();
    return item;
  }

  /** Copies the chunks in, and drops what has been handed out. */
  append(chunks: readonly Buffer[]): void {
    const done = this.#pieceStart;
    const kept = this.#length - done;
    const needed = chunks.reduce((bytes, chunk) => bytes + chunk.length, kept);
    if (needed * 2 > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(needed, this.#buffer.length) * 2);
      this.#buffer.copy(larger, 0, done, this.#length);
      this.#buffer = larger;
    } else if (done > 0) {
      this.#buffer.copyWithin(0, done, this.#length);
    }
    this.#length = kept;
    for (const chunk of chunks) {
      this.#buffer.set(chunk, this.#length);
      this.#length += chunk.length;
    }
    this.#pieceStart = 0;
    this.#position -= done;
    this.#stringStart -= done;
    this.#cutStart -= done;
    this.#cutEnd = Math.max(0, this.#cutEnd - done);
  }

  /** The next item, or nothing until more has been appended. */
  next(): object | undefined {
    let item: object | undefined;
    while (!item && this.#position < this.#length) {
      if (this.#cutting === 'by search' && !this.#search()) break;
      if (this.#state > this.#matched * LEVEL) item = this.#skip();
      else item = this.#step();
    }
    if (!item) this.#checkSize(this.#envelope.length + this.#length - this.#pieceStart);
    return item;
  }

  /** Whether the input so far stops in the middle of a value. */
  get unfinished(): boolean {
    return this.#state > 0;
  }

  /** The list with its `items` left empty. Call it after the last chunk; the next page can then use the same buffer. */
  envelope(): unknown {
    const text = this.#envelope + this.#buffer.toString('utf8', this.#pieceStart, this.#length);
    this.#envelope = '';
    this.#pieceStart = this.#length;
    return parse(text);
  }

  /**
   * Jumps to the bracket that closes the managed fields, where that needs no scan. Returns false if it needs more bytes.
   * A quote before a letter opens a string, so in `],"a` and `]},"a` the bracket lies outside all strings.
   */
  #search(): boolean {
    const buffer = this.#buffer;
    const close = buffer.indexOf(CLOSE_ARRAY, this.#position);
    const comma = close + (buffer[close + 1] === CLOSE_OBJECT ? 2 : 1);
    const last = buffer[comma] === COMMA ? comma + 2 : comma;
    if (close < 0 || last >= this.#length) return false;
    const outside = last > comma && buffer[comma + 1] === QUOTE && isLowerCase(buffer[last]!);
    if (outside && buffer.lastIndexOf(OPEN_ARRAY, close) < this.#position) this.#position = close;
    this.#cutting = 'by scan';
    return true;
  }

  /** Runs to the end of a string, or of a value that is off the path. Most bytes go through this loop. */
  #skip(): object | undefined {
    const buffer = this.#buffer;
    const length = this.#length;
    const floor = this.#matched * LEVEL;
    let position = this.#position;
    let state = this.#state;
    while (state > floor && position < length) state += TRANSITIONS[(state & MODE) | buffer[position++]!]!;
    this.#position = position;
    this.#state = state;
    if (state > floor || !this.#cutting) return undefined;
    this.#cutting = undefined;
    this.#cutEnd = position;
    return this.#oneItemPerLine ? this.#takeLine() : undefined;
  }

  /** Takes one byte that lies on the path, outside any string. Returns the item that it completes. */
  #step(): object | undefined {
    const position = this.#position++;
    const byte = this.#buffer[position]!;
    const depth = this.#matched;
    if (depth === 0 || depth === this.#itemDepth - 1) this.#checkBetweenItems(byte, depth);
    this.#state += TRANSITIONS[byte]!;
    if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) return this.#leave(position);
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.#enter(byte, position);
    else if (byte === QUOTE) this.#stringStart = position;
    return undefined;
  }

  /** The server ends each event with a newline. If the text up to there parses, it is the event, and needs no scan. */
  #takeLine(): object | undefined {
    const end = this.#buffer.indexOf(NEWLINE, this.#position);
    if (end < 0 || end >= this.#length) return undefined;
    try {
      const item = this.#parseItem(end);
      this.#position = this.#pieceStart = end;
      this.#state = this.#matched = 0;
      return item;
    } catch {
      // The scan goes on, and finds either the true end or the fault.
      this.#oneItemPerLine = false;
      return undefined;
    }
  }

  /** These bytes reach no `JSON.parse`, or reach it too late to refuse a page of HTML quickly. */
  #checkBetweenItems(byte: number, depth: number): void {
    if (isSpace(byte)) return;
    if (byte === OPEN_OBJECT && !this.#commaDue) {
      this.#commaDue = depth > 0;
      this.#itemDue = false;
    } else if (byte === COMMA && this.#commaDue) {
      this.#commaDue = false;
      this.#itemDue = true;
    } else if (byte === CLOSE_ARRAY && depth > 0 && !this.#itemDue) {
      this.#commaDue = false;
    } else {
      throw notJson();
    }
  }

  #enter(opener: number, position: number): void {
    const next = this.#path[this.#matched];
    // Within an object, the last string before a nested value is that value's key.
    if (next?.opener !== opener || (next.key && !this.#lastStringIs(next.key))) return;
    if (this.#matched + 1 === this.#cutDepth) {
      this.#cutStart = this.#stringStart;
      this.#cutting = 'by search';
      return;
    }
    const depth = ++this.#matched;
    if (depth === this.#itemDepth) {
      this.#pieceStart = position;
      this.#cutEnd = 0;
    } else if (depth === this.#itemDepth - 1) {
      this.#envelope += this.#buffer.toString('utf8', this.#pieceStart, position + 1);
      this.#pieceStart = position + 1;
    }
  }

  #leave(position: number): object | undefined {
    const depth = this.#matched--;
    if (depth === this.#itemDepth - 1) this.#pieceStart = position;
    if (depth !== this.#itemDepth) return undefined;
    const item = this.#parseItem(position + 1);
    this.#pieceStart = position + 1;
    return item;
  }

  #parseItem(end: number): object {
    const buffer = this.#buffer;
    this.#checkSize(end - this.#pieceStart);
    if (this.#cutEnd === 0) return parse(buffer.toString('utf8', this.#pieceStart, end)) as object;
    // The member goes with one comma: the one before it or, if it comes first, the one after.
    let from = this.#cutStart;
    let to = this.#cutEnd;
    while (isSpace(buffer[from - 1]!)) from--;
    while (isSpace(buffer[to]!)) to++;
    if (buffer[from - 1] === COMMA) from--;
    else if (buffer[to] === COMMA) to++;
    const joint = this.#length + from - this.#pieceStart;
    buffer.copyWithin(this.#length, this.#pieceStart, from).copyWithin(joint, to, end);
    return parse(buffer.toString('utf8', this.#length, joint + end - to)) as object;
  }

  #lastStringIs(key: Buffer): boolean {
    for (let index = 0; index < key.length; index++) {
      if (this.#buffer[this.#stringStart + index] !== key[index]) return false;
    }
    return true;
  }

  #checkSize(bytes: number): void {
    if (bytes > this.#maxBytes) throw tooLarge(this.#maxBytes);
  }
}
