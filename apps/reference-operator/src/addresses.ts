import ipaddr from 'ipaddr.js';

/** Both families on one number line: IPv6 addresses lie above every IPv4 one. */
export type Address = bigint;

export interface Range {
  readonly first: Address;
  readonly last: Address;
}

const IPV6_BASE = 1n << 128n;

function toAddress(ip: ipaddr.IPv4 | ipaddr.IPv6): Address {
  const value = BigInt(`0x${Buffer.from(ip.toByteArray()).toString('hex')}`);
  return ip.kind() === 'ipv6' ? IPV6_BASE + value : value;
}

export function parseAddress(text: string): Address | undefined {
  return ipaddr.isValid(text) ? toAddress(ipaddr.parse(text)) : undefined;
}

/** As in Go, `10.0.0.5/24` means the network that holds that address. */
export function parseRange(cidr: string): Range | undefined {
  if (!ipaddr.isValidCIDR(cidr)) return undefined;
  const [ip, prefixLength] = ipaddr.parseCIDR(cidr);
  const hostBits = (1n << BigInt((ip.kind() === 'ipv6' ? 128 : 32) - prefixLength)) - 1n;
  const address = toAddress(ip);
  return { first: address & ~hostBits, last: address | hostBits };
}

export function formatAddress(address: Address): string {
  const hex = (address % IPV6_BASE).toString(16).padStart(address < IPV6_BASE ? 8 : 32, '0');
  return ipaddr.fromByteArray([...Buffer.from(hex, 'hex')]).toString();
}

export function overlaps(a: Range, b: Range): boolean {
  return a.first <= b.last && b.first <= a.last;
}
