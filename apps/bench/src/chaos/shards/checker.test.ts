import { expect, it } from 'vitest';
import { ShardChecker } from './checker.js';

const ticket = (name, number, queue = 'q') => ({
  metadata: { name, generation: 1 },
  spec: { queue },
  status: { number, observedGeneration: 1 },
});
const write = (checker, sender, carries, more?) => checker.beginWrite({ queue: 'q', sender, carries, ...more });

it.for([
  [[], (checker) => checker.finish([ticket('a', 1), ticket('b', 1, 'other')])],
  [[], (checker) => (write(checker, 'x', '2:0')(200), write(checker, 'y', '1:0', { wasHeld: true })(403))],
  [['given twice'], (checker) => checker.see([ticket('a', 1), ticket('b', 1)])],
  [['changed'], (checker) => [1, 2].forEach((number) => checker.see([ticket('a', number)]))],
  [['not served'], (checker) => checker.finish([ticket('a', undefined)])],
  [['two writers'], (checker) => (write(checker, 'x', '2:0'), write(checker, 'y', '1:0'))],
  [['two writers'], (checker) => (write(checker, 'x', '2:0'), write(checker, 'y', '2:0'))],
  [['two writers'], (checker) => ['1:0', '2:1'].forEach((carries) => write(checker, 'x', carries, { count: 2 }))],
  [['not fenced'], (checker) => (write(checker, 'x', '2'), write(checker, 'y', '1:0', { wasHeld: true })(200))],
  [['not fenced'], (checker) => write(checker, 'x', undefined)],
  [['wrong exit'], (checker) => checker.exited({ ending: 1 })],
])('finds %j in history %#', ([rules, play]) => {
  const checker = new ShardChecker();
  play(checker);
  expect(checker.violations.map(({ rule }) => rule)).toEqual(rules);
});
