import { reconcile, sync, watch } from '../peer.js';
import { takeJob } from '../protocol.js';
import { idle, lead } from './lead.js';
import { operate } from './operate.js';
import { createOperator, createPeer } from './operator.js';
import { redirectPodFiles } from './pod-files.js';
import { scale } from './scale.js';
import { shards } from './shards.js';
import { events, passes, terms } from './soak.js';
import { tenants } from './tenants.js';

const job = takeJob();
redirectPodFiles(process.env.BENCH_POD_ROOT!);
const operator = createOperator(job);

const compared = { sync, watch, reconcile };
const own = { operate, lead, idle, scale, events, passes, terms, tenants, shards };
if (job.work in compared) await compared[job.work as keyof typeof compared](createPeer(operator), job);
else await own[job.work as keyof typeof own](operator);
await operator.manager.done;
