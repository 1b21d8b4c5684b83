import { z } from 'zod';

/** The exponent has two digits at most: the API server can spend minutes on a longer one. */
const QUANTITY = /^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?$/;
const MAX_LENGTH = 64;
const DECIMAL_PREFIXES = 'num kMGTPE';
const BINARY_PREFIXES = ' KMGTPE';

/** An amount such as `500m`, `1.5Gi` or `2`. In a custom resource, one with a fraction must be a string: `'0.5'`. */
export const Quantity: z.ZodType<Quantity, Quantity> = z.union([z.int(), z.string().max(MAX_LENGTH).regex(QUANTITY)]);
export type Quantity = number | string;

/** In base units, such as cores or bytes: `500m` is 0.5. Use `compareQuantities` where it has to be exact. */
export function parseQuantity(quantity: Quantity): number {
  return Number(`${toNanos(quantity)}e-9`);
}

/** Below zero if the first is less, zero if they are equal, and above zero if it is more. */
export function compareQuantities(a: Quantity, b: Quantity): number {
  return Math.sign(Number(toNanos(a) - toNanos(b)));
}

/** Kubernetes keeps nine decimal places, and rounds away from zero. */
function toNanos(quantity: Quantity): bigint {
  const text = String(quantity);
  const [, sign, amount, binary = ' ', decimal = ' ', exponent = 0] =
    (text.length <= MAX_LENGTH && QUANTITY.exec(text)) || [];
  if (amount === undefined) {
    throw new TypeError(`${JSON.stringify(text.slice(0, MAX_LENGTH))} is not a quantity, such as 500m, 1.5Gi or 2`);
  }
  const [whole, fraction = ''] = amount.split('.');
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary));
  const power = 3 * DECIMAL_PREFIXES.indexOf(decimal) + Number(exponent) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  const nanos = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -nanos : nanos;
}
