import { against } from '../test/module.js';

const { url, kubeconfig, identity, settleMs, resyncMs } = JSON.parse(process.argv[2]);
const timings = { leaseDurationMs: 4_000, renewDeadlineMs: 3_000, retryPeriodMs: 400 };
const leaderElection = { namespace: 'buckets-system', identity, ...timings };
const settings = { kubeconfig, leaderElection };
await against({ url }, { settleMs, resyncMs }).createOperator(settings).run();
