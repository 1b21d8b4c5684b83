import type { Endpoints, Installation } from '@keelson/harness/internal';

/** From `keelson dev` to the operator's process, in this order. */
export type Command = { readonly load: string } | { readonly start: Endpoints };

/** The answer to each. */
export type Report = { readonly error: string } | { readonly installation?: Installation };
