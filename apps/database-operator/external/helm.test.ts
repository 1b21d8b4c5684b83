// The real Helm and kubectl, on whether a Database is ready.
import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startOperator } from '@keelson/harness';
import { Job, StatefulSet } from '@keelson/manager';
import { expect, it } from 'vitest';
import * as module from '../src/operator.js';

const TEMPLATE = `
apiVersion: db.example.com/v1
kind: Database
metadata: { name: shop }
spec: {{ toJson .Values }}
`;

it('says ready only when it is: not before the first pass, during a rollout or after an error', async () => {
  await using operator = await startOperator(module);
  const { plane, namespace, markReady, markFailed } = operator;
  const chart = join(plane.directory, 'chart');
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: shop\nversion: 1.0.0\n');
  await writeFile(join(chart, 'templates/database.yaml'), TEMPLATE);
  const env = { PATH: process.env.PATH, HOME: plane.directory, KUBECONFIG: plane.kubeconfig };

  /** Each gets three seconds, unless it is expected to succeed. Any other failure than a wait's is an error. */
  async function verdicts(spec, timeout = '--timeout=3s') {
    const values = `--set-json=${JSON.stringify({ version: '17', storage: '1Gi', ...spec })}`;
    const verdictOf = (waiting) =>
      waiting.then(
        () => 'ready',
        (error) => (/not ready|timed out/.test(error.message) ? 'not ready' : Promise.reject(error)),
      );
    const helm = ['upgrade', '--install', 'shop', chart, '-n', namespace, '--wait', timeout, values];
    return [
      await verdictOf(promisify(execFile)('helm', helm, { env })),
      await verdictOf(plane.kubectl(['wait', '-n', namespace, '--for=condition=Ready', 'database/shop', timeout])),
    ];
  }
  const [READY, NOT_READY] = ['ready', 'not ready'].map((verdict) => [verdict, verdict]);
  const patiently = '--timeout=60s';

  await operator.restart(async () => expect(await verdicts({}), 'before the first pass').toEqual(NOT_READY));
  expect(await verdicts({}), 'while the pods start').toEqual(NOT_READY);
  await markReady();
  expect(await verdicts({}, patiently)).toEqual(READY);

  const tuned = { parameters: { work_mem: '8MB' } };
  await operator.restart(async () => expect(await verdicts(tuned), 'before the change is seen').toEqual(NOT_READY));
  expect(await verdicts(tuned), 'while it rolls out').toEqual(NOT_READY);
  await markReady(StatefulSet, 'shop');
  expect(await verdicts(tuned, patiently)).toEqual(READY);

  expect(await verdicts({ ...tuned, backup: { schedule: 'often', claimName: 'a' } }), 'after an error').toEqual(
    NOT_READY,
  );
  await verdicts({ ...tuned, databases: ['orders'] });
  await markFailed(Job, 'shop-create-orders');
  expect(await verdicts({ ...tuned, databases: ['orders'] }), 'after a failed Job').toEqual(NOT_READY);
}, 240_000);
