import { expect, it } from 'vitest';
import { playOperator } from '../../test/operator.js';
import { declare, failure } from '../../test/reports.js';
import { serve } from '../../test/serve.js';
import { duration } from './time.js';
import { timelinesOf } from './timeline.js';

const outline = (status) =>
  timelinesOf(status.snapshot(), Date.now()).map(({ title, spans }) => [title, ...spans.map(({ label }) => label)]);

it('names the gaps between checkpoints, and keeps the wait for leadership off the scale', () => {
  const status = playOperator('healthy');
  expect(outline(status)).toEqual([
    [
      'Start-up',
      'until beforeCacheSync',
      'beforeCacheSync',
      'check-permissions',
      'cache sync',
      'afterCacheSync',
      'range-index',
      'until running',
    ],
    [
      'Term 4',
      'beforeLeaderCacheSync',
      'record-takeover',
      'leader cache sync',
      'afterLeaderCacheSync',
      'allocation-table',
    ],
  ]);
  const [startUp, term] = timelinesOf(status.snapshot(), Date.now());
  expect([startUp.spans[3].durationMs, term.waitedMs]).toEqual([410, 14_221]);
});

it('shows a start and a stop that are still under way', () => {
  const status = playOperator('stuck');
  expect(outline(status)[0].at(-1)).toBe('still starting');
  status.reporter.service({ state: 'stopping' });
  const [startUp, stop] = timelinesOf(status.snapshot(), Date.now() + 500);
  expect([startUp.spans.at(-1).label, stop.spans.at(-1).label]).toEqual(['until told to stop', 'still stopping']);
});

it('draws only the latest term of a number, and none on a standby', () => {
  const status = playOperator('healthy');
  const startedAt = new Date().toISOString();
  status.reporter.checkpoint({ name: 'beforeLeaderCacheSync', term: 4, startedAt, durationMs: 1, hooks: [] });
  expect(outline(status)[1]).toEqual(['Term 4', 'beforeLeaderCacheSync']);
  status.reporter.leadership({ identity: 'me', leader: false });
  expect(outline(status).map(([title]) => title)).toEqual(['Start-up']);
});

it('escapes reported text', async () => {
  const status = playOperator('healthy');
  declare(status, '<i>', 'failed', { critical: true, error: failure('<i>', '<i>') });
  const { body } = await (await serve({ status })).get('/statusz', { headers: { accept: 'text/html' } });
  expect(body).toContain('&#60;i&#62;');
  expect(body).not.toContain('<i>');
});

it('rounds durations without overflowing a unit', () => {
  expect([0.2, 999.6, 59_990, 3_599_900, 90_000_000].map(duration)).toEqual([
    '<1 ms',
    '1.0 s',
    '1 min 0 s',
    '1 h 0 min',
    '1 d 1 h',
  ]);
});
