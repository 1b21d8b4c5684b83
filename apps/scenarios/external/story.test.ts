/* global document */
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, it, onTestFinished } from 'vitest';
import { findProgram } from '../../../packages/status/external/program.js';
import { Shop, startTroubledOperator } from '../test/support/incidents.js';

const CAUSES = {
  loop: /hot loop.*annotations\.stamp.*Deployment test\/loop/s,
  fight: /painter.*data\.colour/s,
  slow: /Waiting for a child.*Deployment test\/slow is not ready/s,
  invalid: /Invalid.*spec\.size/s,
  forbidden: /backing off.*cannot get resource "secrets"/s,
  stuck: /cleanup failed.*held by example\.com\/close/s,
  '<mark>': /Unknown/,
};

it("leads from a running operator's page to each cause. Set SCREENSHOTS to a folder to keep pictures", async () => {
  const { operator, create, fight, story, key, url } = await startTroubledOperator({
    settings: { leaderElection: { identity: 'shops-7d4b9c-x2k8q' } },
  });
  for (const name of Object.keys(CAUSES).slice(0, -1)) await create(name, name === 'invalid' ? { size: 'big' } : {});
  await fight(6);
  await operator.client.delete(Shop, key('stuck'));
  await expect.poll(() => story('loop')).toHaveProperty('hotLoop');

  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  const browser = await chromium.launch({ executablePath: findProgram('chromium'), args });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1120, height: 420 } });
  const keep = (name) =>
    process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  await page.goto(url('/statusz'));
  await keep('statusz');
  await page.locator('#work a', { hasText: 'test/loop' }).click();
  expect(await page.title()).toBe('In a hot loop · test/loop');

  for (const [name, cause] of Object.entries(CAUSES)) {
    await page.getByText('All components').click();
    await page.getByLabel('Key').fill(`test/${name}`);
    await page.getByText('Show').click();
    await expect.poll(() => page.reload().then(() => page.locator('#verdict').innerText())).toMatch(cause);
    expect(await page.locator('mark, script').count()).toBe(0);
    if (name !== '<mark>') await keep(`story-${name}`);
  }
  await page.setViewportSize({ width: 390, height: 700 });
  await page.goto(url('/statusz?controller=shops&key=test/forbidden'));
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
}, 240_000);
