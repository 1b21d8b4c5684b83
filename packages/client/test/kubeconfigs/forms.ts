import {
  alice,
  ALICE,
  aliceText,
  asUser,
  bob,
  BOB,
  carol,
  carolData,
  cluster,
  oidc,
  plane,
  pluginGiving,
} from './cluster.js';
import { kubeconfigOf } from './scratch.js';

/** Ways to write a kubeconfig: the user that each must give, and its contents. */
export const forms = {
  'a relative tokenFile': [ALICE, ({ write }) => (write('t', `${alice.token}\r\n`), asUser({ tokenFile: 't' }))],
  'tokenFile beside token': [BOB, ({ write }) => asUser({ token: alice.token, tokenFile: write('t', bob.token) })],
  'an inline client certificate': ['carol', () => asUser(carolData())],
  'relative certificate files': [
    'carol',
    ({ write }) => {
      write('pki/both.pem', (carol.cert + carol.key).replaceAll('\n', '\r\n'));
      return asUser({ 'client-certificate': 'pki/both.pem', 'client-key': './pki/both.pem' });
    },
  ],
  'a relative plugin': [
    ALICE,
    (scratch) => asUser({ exec: { ...pluginGiving(scratch, { token: alice.token }).exec, command: 'bin/plugin' } }),
  ],
  "a plugin's client certificate": [
    'carol',
    (scratch) =>
      asUser({ exec: pluginGiving(scratch, { clientCertificateData: carol.cert, clientKeyData: carol.key }).exec }),
  ],
  'a token beside a plugin': [BOB, (scratch) => asUser({ token: bob.token, exec: scratch.plugin('exit 1').exec })],
  'a certificate beside a plugin': [
    'carol',
    (scratch) => asUser({ ...carolData(), exec: scratch.plugin('exit 1').exec }),
  ],
  'the oidc provider': [ALICE, () => asUser(oidc(alice.token))],
  impersonation: [
    'Zoë 李',
    () =>
      asUser({
        token: plane.token,
        as: 'Zoë 李',
        'as-uid': '42',
        'as-groups': ['ops, north', 'dev'],
        'as-user-extra': { 'example.com/Scope (100%)': ['read', 'write'] },
      }),
  ],
  'tls-server-name': [
    ALICE,
    () => kubeconfigOf({ ...cluster, 'tls-server-name': 'localhost' }, { token: alice.token }),
  ],
  'an address as tls-server-name': [
    ALICE,
    () => kubeconfigOf({ ...cluster, 'tls-server-name': '127.0.0.1' }, { token: alice.token }),
  ],
  'insecure-skip-tls-verify: yes': [
    ALICE,
    () => aliceText().replace(/certificate-authority:.*/, 'insecure-skip-tls-verify: yes'),
  ],
  'a BOM, CRLF and a second document': [ALICE, () => `\ufeff${aliceText()}---\n`.replaceAll('\n', '\r\n')],
  'UTF-16': [ALICE, () => Buffer.from(`\ufeff${aliceText()}`, 'utf16le')],
  'big-endian UTF-16': [ALICE, () => Buffer.from(`\ufeff${aliceText()}`, 'utf16le').swap16()],
  'CR line ends': [ALICE, () => aliceText().replaceAll('\n', '\r')],
  'JSON with tabs': [ALICE, () => JSON.stringify(asUser({ token: alice.token }), null, '\t')],
  'a repeated key': [BOB, () => `${aliceText()}      token: ${bob.token}\n`],
  'a merge above a key': [ALICE, () => aliceText().replace('token:', `<<: { token: ${bob.token} }\n      token:`)],
  'a merge below a key': [BOB, () => `bob: &bob { token: ${bob.token} }\n${aliceText()}      <<: *bob\n`],
  'names that look like dates': [ALICE, () => aliceText().replaceAll(': main', ': 2024-01-31')],
  'unused entries that are incomplete': [
    ALICE,
    () => aliceText().replace('clusters:\n', 'clusters:\n  - { name: old, cluster: {} }\n'),
  ],
};
