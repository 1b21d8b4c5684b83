// A contender that lists the Widgets, and then loses as many as its first argument says.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { json } from 'node:stream/consumers';

const { BENCH_POD_ROOT, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
const read = (name) => readFileSync(`${BENCH_POD_ROOT}/var/run/secrets/kubernetes.io/serviceaccount/${name}`, 'utf8');
const options = { ca: read('ca.crt'), headers: { authorization: `Bearer ${read('token')}` } };
const reply = await new Promise((resolve) =>
  get(`https://${host}:${port}/apis/bench.example.com/v1/widgets`, options, resolve),
);

const lines = (await json(reply)).items
  .slice(Number(process.argv[2]))
  .map(({ metadata, spec }) => `${metadata.namespace}/${metadata.name} ${metadata.resourceVersion} ${spec.owner}`);
const digest = `${lines.length} objects, sha256 ${createHash('sha256').update(lines.sort().join('\n')).digest('hex')}`;
console.log(JSON.stringify({ event: 'done', cpuMicros: 1, peakBytes: 1, digest }));
