// Whatever reads a container's standard error can stall, as when the node's disk is full. A blocking write would then stop the
// whole process: probes, Lease renewals and signal handlers. `process.stderr` is no help: it queues without bound, loses its
// queue in a crash, and keeps the process alive until the queue has been read. So lines are written without blocking, and
// those that do not fit wait here.
import { writeSync } from 'node:fs';
import { fieldOf } from '@keelson/lifecycle/internal';

const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;
const RETRY_MS = 20;
/** At exit, a reader that takes nothing for this long is given up on. */
const EXIT_STALL_MS = 1_000;
const EXIT_LIMIT_MS = 3_000;

/** Makes the line that stands in for so many dropped ones. */
export type DropNotice = (dropped: number) => string;

class StandardError {
  /** Lines that were never written, for lack of room or because the write failed. */
  dropped = 0;
  readonly #backlog: Buffer[] = [];
  #backlogBytes = 0;
  /** The lines being dropped at present. */
  #gap: { lines: number; readonly notice: DropNotice } | undefined;
  #willRetry = false;
  #listensForExit = false;
  #exitDeadline: number | undefined;

  write(line: string, notice: DropNotice): void {
    if (!this.#listensForExit) process.once('exit', () => this.#drainAtExit());
    this.#listensForExit = true;
    if (this.#gap || this.#backlogBytes >= MAX_BACKLOG_BYTES) {
      (this.#gap ??= { lines: 0, notice }).lines++;
      this.dropped++;
    } else this.#enqueue(line);
    if (this.#exitDeadline === undefined) this.#flush();
    else this.#drainAtExit();
  }

  #enqueue(line: string): void {
    const bytes = Buffer.from(line);
    this.#backlog.push(bytes);
    this.#backlogBytes += bytes.length;
  }

  /** Writes as much as the reader has room for, and says whether that was anything. */
  #flush(): boolean {
    stopBlocking();
    let progressed = false;
    for (let line; (line = this.#backlog[0]); progressed = true) {
      const taken = this.#offer(line);
      if (taken === 0) break;
      this.#backlogBytes -= taken;
      if (taken < line.length) this.#backlog[0] = line.subarray(taken);
      else this.#backlog.shift();
      // Not as soon as one line fits, or a slow reader would get a notice for every line.
      if (this.#gap && this.#backlogBytes <= MAX_BACKLOG_BYTES / 2) {
        this.#enqueue(this.#gap.notice(this.#gap.lines));
        this.#gap = undefined;
      }
    }
    if (this.#backlog.length > 0 && !this.#willRetry) {
      this.#willRetry = true;
      setTimeout(() => {
        this.#willRetry = false;
        this.#flush();
      }, RETRY_MS).unref();
    }
    return progressed;
  }

  /** Returns how many bytes are done with. */
  #offer(line: Buffer): number {
    try {
      return writeSync(2, line);
    } catch (thrown) {
      if (fieldOf(thrown, 'code') === 'EAGAIN') return 0;
      // The reader has gone, or the disk is full. Neither is a reason to stop the process.
      this.dropped++;
      return line.length;
    }
  }

  /** The event loop has ended, so this waits on the thread. */
  #drainAtExit(): void {
    let progressAt = performance.now();
    this.#exitDeadline ??= progressAt + EXIT_LIMIT_MS;
    this.#flush();
    while (this.#backlog.length > 0 && performance.now() < this.#exitDeadline) {
      sleep(1);
      if (this.#flush()) progressAt = performance.now();
      else if (performance.now() - progressAt >= EXIT_STALL_MS) this.#exitDeadline = 0;
      // After a crash Node prints the error next, and tries only once: let the reader make room for it.
      if (this.#backlog.length === 0) sleep(RETRY_MS);
    }
  }
}

/**
 * Before every write, since the mode is shared with each child process that inherits standard error, as a credential plugin
 * does, and starting one turns blocking back on. Node has no public call for this. A file has no handle, and needs none.
 */
function stopBlocking(): void {
  (process.stderr as { _handle?: { setBlocking(blocking: boolean): void } })._handle?.setBlocking(false);
}

function sleep(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** One for the process, as the descriptor is: with a backlog each, one logger would write into the middle of another's line. */
export const standardError = new StandardError();
