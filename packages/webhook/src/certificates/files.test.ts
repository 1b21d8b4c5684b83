import { expect, it } from 'vitest';
import { servedCertificate } from '../../test/caller.js';
import { createLocalServer, issue } from '../../test/local-server.js';

it('serves the last good pair through missing and mismatched files, and then the new one', async () => {
  const { server, start, mount, clock, ca, files, state, trouble, logged } = await createLocalServer();
  await start();
  server.open();
  const renewed = await issue();
  const polled = (read) => expect.poll(() => clock.advance(1_000).then(read));

  for (const [mounted, why] of [
    [{}, 'ENOENT'],
    [{ ...files, 'tls.crt': renewed.files['tls.crt'] }, 'tls.key does not belong to tls.crt'],
    [{ ...files, 'tls.crt': '' }, 'tls.crt holds no PEM certificate'],
  ]) {
    await mount(mounted);
    await polled(trouble).toContain(why);
    expect(state()).toBe('degraded');
    expect((await servedCertificate(server.port, ca)).toString()).toBe(files['tls.crt']);
  }

  await mount(renewed.files);
  await polled(state).toBe('running');
  expect((await servedCertificate(server.port, renewed.ca)).toString()).toBe(renewed.files['tls.crt']);
  expect(logged()).not.toContain(files['tls.key'].split('\n')[1]);
});

it('reads files with a byte order mark and CRLF', async () => {
  const { server, start, mount, ca, files } = await createLocalServer();
  const saved = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
  await mount({ 'tls.crt': saved(files['tls.crt']), 'tls.key': saved(files['tls.key']) });
  await start();
  expect((await servedCertificate(server.port, ca)).toString()).toBe(files['tls.crt']);
});

it('shows an expired certificate in the status', async () => {
  const { start, mount, state, trouble } = await createLocalServer();
  await mount((await issue(-60_000)).files);
  await start();
  expect([state(), trouble()]).toEqual(['degraded', expect.stringContaining('expired at')]);
});

it('does not start without a good pair', async () => {
  const { start, mount, files, state } = await createLocalServer();
  await mount({ ...files, 'tls.key': 'not a key' });
  await expect(start()).rejects.toThrow(/^cannot load the webhook certificate from .+: tls.key holds no unencrypted/);
  expect(state()).toBe('failed');
});
