import { expect, it } from 'vitest';
import { applyEdit } from './apply-edit.js';

const steps = [
  '**Upgrade:** Where you call `stop()`,\n  pass `drain: true`.',
  '**Upgrade:** Where you set `port`, add a host.',
];
const program = 'start();\nstop();\n';
const edit = { step: 'call `stop()`, pass', file: 'a.ts', from: 'stop()', to: 'stop({ drain: true })' };

it('makes an edit that an upgrade step gives', () => {
  expect(applyEdit(program, edit, steps)).toBe('start();\nstop({ drain: true });\n');
});

it.for([
  ['quotes no step', { step: 'pass `force`' }, 'no upgrade step'],
  ['quotes nothing', { step: ' ' }, 'no upgrade step'],
  ['quotes words that several steps have', { step: 'Where you' }, '2 upgrade steps'],
  ['quotes a step about something else', { step: 'add a host' }, 'shows none of the names'],
  ['does not apply', { from: 'stop(1)' }, '0 times'],
  ['applies twice', { from: '()' }, '2 times'],
])('refuses an edit that %s', ([, change, message]) => {
  expect(() => applyEdit(program, { ...edit, ...change }, steps)).toThrow(message);
});
