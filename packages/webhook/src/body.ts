import type { IncomingMessage } from 'node:http';
import { onAbort } from '@keelson/lifecycle';
import { HttpError } from './review.js';

/** An object and its old version at the API server's 3 MiB each, and room for the envelope. */
const MAX_BODY_BYTES = 7 * 1024 * 1024;
const MAX_HELD_BYTES = 128 * 1024 * 1024;

/** Reads bodies within two limits: on each, and on all whose requests are still in flight. */
export class BodyReader {
  #heldBytes = 0;

  /** The body counts as held until `signal` aborts. What follows a refusal is discarded as it arrives. */
  read(request: IncomingMessage, signal: AbortSignal): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      const refuse = (status: number, message: string) => {
        request.off('data', keep).resume();
        chunks.length = 0;
        reject(new HttpError(status, message));
      };
      const keep = (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
        this.#heldBytes += chunk.length;
        if (bytes > MAX_BODY_BYTES) refuse(413, 'the body is larger than 7 MiB');
        else if (this.#heldBytes > MAX_HELD_BYTES) refuse(503, 'the requests in flight already hold 128 MiB');
      };
      if (Number(request.headers['content-length']) > MAX_BODY_BYTES) {
        return refuse(413, 'the body is larger than 7 MiB');
      }
      request.on('data', keep).once('end', () => resolve(Buffer.concat(chunks.splice(0))));
      onAbort(signal, () => {
        this.#heldBytes -= bytes;
        if (!request.readableEnded) refuse(408, 'the body did not arrive in time');
      });
    });
  }
}
