import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import tls from 'node:tls';

/** `getCACertificates` came with Node 22.15. */
const modern = tls as { getCACertificates?: (type: 'default' | 'system') => string[] };

const UNKNOWN_ISSUER = /^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)|SELF_SIGNED_CERT/;

/** kubectl trusts the system's roots where no CA is named. These are Node's own and those, if Node can read them. */
export function systemRoots(): Buffer | undefined {
  if (!modern.getCACertificates) return undefined;
  return Buffer.from(
    [...new Set([...modern.getCACertificates('default'), ...modern.getCACertificates('system')])].join('\n'),
  );
}

/** Says how to trust a corporate CA, if a handshake under Node's own roots failed for want of one. */
export function explainUntrusted(thrown: unknown): unknown {
  const { code = '', message } = Object(thrown) as NodeJS.ErrnoException;
  if (modern.getCACertificates || !UNKNOWN_ISSUER.test(code)) return thrown;
  const advice =
    `Node ${process.versions.node} does not read the system's certificate authorities: name yours in NODE_EXTRA_CA_CERTS, ` +
    'or use Node 22.15 or later';
  return Object.assign(new Error(`${message}; ${advice}`), { code });
}

/** The TLS options that ask for the certificate of `name`, a host name or an address, and accept no other. */
export function identityOf(name: string): Pick<tls.ConnectionOptions, 'servername' | 'checkServerIdentity'> {
  return {
    // SNI can carry neither an address nor a final dot.
    servername: isIP(name) ? '' : name.replace(/\.$/, ''),
    // Some versions of Node match no IPv6 address. Their check still words the refusal.
    checkServerIdentity: (_host, certificate) =>
      isIP(name) && new X509Certificate(certificate.raw).checkIP(name)
        ? undefined
        : tls.checkServerIdentity(name, certificate),
  };
}
