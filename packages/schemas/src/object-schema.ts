import type { z } from 'zod';

/** A `z.object()` of a named type, so that `.pick()` and `.extend()` work and the declarations stay small. */
export type ObjectSchema<T> = z.ZodObject<{
  [K in keyof T]-?: undefined extends T[K] ? z.ZodOptional<z.ZodType<NonNullable<T[K]>, T[K]>> : z.ZodType<T[K], T[K]>;
}>;
