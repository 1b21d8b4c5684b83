import { z } from 'zod';

/** A number or a name, as a port is, or a number or a percentage, as `maxUnavailable` is. */
export const IntOrString: z.ZodType<IntOrString, IntOrString> = z.union([z.int32(), z.string()]);
export type IntOrString = number | string;
