import { ConfigMap } from '@keelson/manager';
import { expect, it } from 'vitest';
import { explore } from '../src/index.js';
import { bugs } from './bugs.js';
import { operatorOf, stepsOf } from './widgets.js';

const onProgress = () => {};
const creating = (cluster) => stepsOf(cluster).create();

it('finds a duplicate child, says so in plain words, shows its progress, and replays it alone', async () => {
  const { buggy } = bugs['a child that is recorded only after it is made'];
  const lines = [];
  const { runs, findings } = await explore({ ...buggy, onProgress: (line) => lines.push(line) });
  expect(findings[0]).toEqual({
    fault: 'crash:1:POST configmaps:1',
    message:
      'after a crash just after POST configmaps test in step 1: ConfigMap test/<random name 2> is left over; ' +
      'the operator created 2 configmaps, and not 1',
  });
  expect([lines.length, lines.at(-1)]).toEqual([runs, expect.stringContaining(`${runs}/${runs}`)]);
  expect(await explore({ ...buggy, only: findings[0].fault, onProgress })).toEqual({
    runs: 4,
    findings: [findings[0]],
  });
});

it('finds nothing in its corrected twin', async () => {
  const { fixed } = bugs['a child that is recorded only after it is made'];
  expect(await explore({ ...fixed, onProgress })).toEqual({ runs: 11, findings: [] });
});

it('holds a watch', async () => {
  const { findings } = await explore({
    ...bugs['a decision from a stale read'].buggy,
    only: 'stale:2:configmaps',
    onProgress,
  });
  expect(findings).toMatchObject([{ message: expect.stringContaining('ConfigMap test/a is missing') }]);
});

it('finds a write by a settled operator', async () => {
  const { findings } = await explore({ ...bugs['a password that only the process remembers'].buggy, onProgress });
  expect(findings).toEqual([
    { fault: 'restart', message: 'after a restart at the end: a settled operator writes Secret test/a' },
  ]);
});

it('checks the invariant between two writes', async () => {
  const reconcile = async (_, { apply }) => {
    for (const name of ['route', 'backend']) await apply(ConfigMap, { metadata: { name } });
  };
  const invariant = ({ client, namespace }) => client.get(ConfigMap, { namespace, name: 'backend' });
  const operator = operatorOf(() => ({ owns: [ConfigMap], reconcile }));
  const { findings } = await explore({ operator, scenario: creating, invariant, onProgress });
  expect(findings[0].message).toMatch(
    /the invariant is broken after PATCH configmaps test\/route in step 1: .*not found$/,
  );
});

it('rejects for a scenario that fails by itself', async () => {
  const scenario = () => Promise.reject(new Error('a typo'));
  await expect(explore({ operator: operatorOf(() => ({ reconcile() {} })), scenario, onProgress })).rejects.toThrow(
    'a typo',
  );
});
