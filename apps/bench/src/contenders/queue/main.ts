// The queue is not part of the controller's API, so it is bundled from its source.
import { createWorkQueue } from '../../../../../packages/controller/src/queue.js';
import { liveBytes } from '../heap.js';
import { takeJob, tell } from '../protocol.js';

const { count } = takeJob();
const clock = {
  now: () => performance.now(),
  setTimer(): never {
    throw new Error('no key is delayed in this benchmark');
  },
};
const queue = createWorkQueue(clock, () => {});
const idleBytes = liveBytes();

const fillBegan = performance.now();
for (let i = 0; i < count; i++) queue.add(`team-${i % 30}/widget-${i}`, i % 10 ? 'background' : 'changed');
const fillMs = performance.now() - fillBegan;
const bytes = liveBytes() - idleBytes;

let seen = 0;
const drainBegan = performance.now();
for (let taken; (taken = queue.take()); seen++) queue.done(taken.key);
tell('done', { ms: fillMs + performance.now() - drainBegan, bytes, seen });
