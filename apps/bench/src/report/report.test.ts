import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { inApp } from '../paths.js';
import { describeRows } from '../rows.js';
import { scaledSizes } from '../sizes.js';
import { withFigures } from './doc.js';
import { median } from './results.js';
import { renderTables } from './tables.js';

const rows = describeRows(scaledSizes(1));
const render = (id, samples) =>
  renderTables([{ row: rows.find((row) => row.id === id), samples }], { described: false });
const page = readFileSync(inApp('../../docs/performance.md'), 'utf8');

it('takes the median by value', () => {
  expect([median([100, 9, 20]), median([4, 1, 3, 2]), median([])]).toEqual([20, 2.5, undefined]);
});

it("judges each ratio of medians against that peer's target", () => {
  const text = render('sync-cr-rss', { keelson: [60, 70, 900], controllerRuntime: [100], clientNode: [140] });
  expect(text).toContain('70 (60 to 900)');
  expect(text).toMatch(/0\.7 +\| ≤ 1: met +\| 0\.5 +\| ≤ 0\.45: \*\*missed/);
});

it('shows a narrow miss as more than its target', () => {
  expect(render('sync-cr-cpu', { keelson: [1.001], controllerRuntime: [1] })).toMatch(/1\.01 +\| ≤ 1: \*\*missed/);
});

it('does not call a target met when its peer did not run', () => {
  expect(render('read', { keelson: [0.1] })).toContain('≤ 0.1: not measured');
});

it('misses the limit on stalls if any one run does', () => {
  expect(render('stall-sync', { keelson: [10, 10, 51] })).toContain('missed');
});

it('replaces the figures of the page, and nothing else', () => {
  const once = withFigures(page, 'first $& figures');
  expect(once).toContain('first $& figures');
  expect(withFigures(once, 'second')).toBe(withFigures(page, 'second'));
  expect(withFigures(page, 'second')).toContain('## Method');
  expect(() => withFigures('# Performance', '')).toThrow('no place for the figures');
});
