/* global document, getComputedStyle */
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createStatus } from '../src/index.js';
import { playOperator } from '../test/operator.js';
import { declare, failure } from '../test/reports.js';
import { serve } from '../test/serve.js';
import { findProgram } from './program.js';

let browser;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
});
afterAll(() => browser?.close());

/** Every page must load with one request and no complaint. Set SCREENSHOTS to a folder to keep pictures. */
async function open(status, picture, options) {
  const url = `${(await serve({ status })).url}/statusz`;
  const page = await browser.newPage({ viewport: { width: 1120, height: 700 }, ...options });
  onTestFinished(() => page.close());
  const [requests, complaints] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('console', (message) => complaints.push(message.text()));
  await page.goto(url);
  expect({ requests, complaints }).toEqual({ requests: [url], complaints: [] });
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${picture}.png`), fullPage: true });
  return page;
}

const textOf = (page, selector) => page.locator(selector).innerText();

it('shows a healthy leader, with its waterfalls to scale', async () => {
  const page = await open(playOperator('healthy'), 'healthy');
  expect(await page.title()).toBe('Ready · ipam-operator');
  expect(await textOf(page, 'header')).toContain('this replica, term 4');
  expect(await page.locator('#verdict li').count()).toBe(0);
  const bar = (label) => page.locator('.waterfall tr', { hasText: label }).first().locator('rect').boundingBox();
  const [hook, sync] = [await bar('check-permissions'), await bar('cache sync')];
  expect(sync.width / hook.width).toBeCloseTo(410 / 84, 1);
  expect(sync.x).toBeCloseTo(hook.x + hook.width, 0);
});

it('says on the first screen why it is not ready, apart from what does not matter to that', async () => {
  const page = await open(playOperator('broken'), 'broken');
  expect(await textOf(page, '#verdict h2')).toBe('Not ready');
  const [because, others] = await page.locator('#verdict ul').allInnerTexts();
  expect(because).toMatch(/inventory-sync.*cannot reach the inventory.*ECONNREFUSED/s);
  expect(because).not.toContain('dns');
  expect(others).toContain('is its CRD installed?');
  const { y, height } = await page.locator('#verdict').boundingBox();
  expect(y + height).toBeLessThan(700);
  expect(await textOf(page, '#work')).toMatch(
    /shop\/checkout\s+overdue\s+running for 1 min 34 s.*shop\/cart\s+failed 6×/s,
  );
  expect(await textOf(page, '#components')).toMatch(/ipclaims\s+controller\s+running.*\s17\s/);
});

it('says what a stuck start is waiting for, in the dark too', async () => {
  const page = await open(playOperator('stuck'), 'stuck', { colorScheme: 'dark' });
  expect(await textOf(page, '#verdict')).toMatch(/starting for.*informer:ipclaims.*Forbidden/s);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(14, 17, 22)');
});

it('shows a failing check, a wedge and another leader on a phone', async () => {
  const status = playOperator('broken');
  status.reporter.leadership({ identity: 'pod-1', leader: false, holder: 'pod-2' });
  status.reporter.wedged('term 4', new Error('x'.repeat(300)));
  status.addCheck('readyz', 'licence', () => Promise.reject(new Error('expired')));
  const page = await open(status, 'phone', { viewport: { width: 390, height: 700 } });
  expect(await textOf(page, '#verdict')).toMatch(/unhealthy.*licence expired.*restart.*term 4/is);
  expect(await textOf(page, 'header')).toContain('pod-2');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
});

it('keeps reported text as text, and would run no script anyway', async () => {
  const text = `"'></title></style><mark>&amp;`;
  const status = createStatus({ name: text });
  const timing = { name: text, startedAt: new Date().toISOString(), durationMs: 1 };
  status.reporter.leadership({ identity: text, leader: false, holder: text });
  status.reporter.checkpoint({ ...timing, hooks: [{ ...timing, failed: true }] });
  status.reporter.wedged(text, new Error(text));
  const details = () => ({ lastContact: text, failing: [{ key: text, attempts: 1, message: text }] });
  declare(status, text, 'failed', { kind: text, critical: true, error: failure(text, text), details });
  const page = await open(status, 'markup');
  expect(await page.locator('mark, script').count()).toBe(0);
  expect(await textOf(page, 'h1')).toBe(text);
  await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow('Content Security Policy');
});
