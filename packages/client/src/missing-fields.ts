import { pause } from '@keelson/lifecycle';
import { ApiClient } from './api-client.js';
import { read } from './call.js';
import type { Client } from './client.js';
import { ApiError } from './errors.js';
import { parse } from './json.js';
import type { Resource } from './resource.js';
import {
  declaredSchemas,
  findGaps,
  publishedSchemaOf,
  type MissingField,
  type OpenApiDocument,
} from './schema-gaps.js';
import { apiPath } from './target.js';

/** The document lags a change to a CRD by a moment, so a gap counts only if it is still there after these waits. */
const CONFIRM_AFTER_MS = [250, 750];

/**
 * What the resource's schemas declare and the installed CRD lacks. It reads `/openapi/v3`, which every user may, and finds
 * nothing for a kind that is not published there. Any other failure of the request is thrown.
 */
export async function missingFields(
  client: Client,
  resource: Resource,
  { signal }: { readonly signal?: AbortSignal } = {},
): Promise<MissingField[]> {
  const schemas = declaredSchemas(resource);
  if (schemas.length === 0) return [];
  return confirmed(client, resource, signal, (document) => findGaps(resource, schemas, document));
}

/** Whether a new object of the installed CRD lacks the `status.observedGeneration` that marks it as not yet reconciled. */
export async function lacksStatusDefault(client: Client, resource: Resource, signal: AbortSignal): Promise<boolean> {
  const gaps = await confirmed(client, resource, signal, (document) => {
    const root = publishedSchemaOf(resource, document);
    return root && !('observedGeneration' in Object(root.properties?.status?.default)) ? ['status'] : [];
  });
  return gaps.length > 0;
}

async function confirmed<Gap>(
  client: Client,
  resource: Resource,
  signal: AbortSignal | undefined,
  find: (document: OpenApiDocument) => Gap[],
): Promise<Gap[]> {
  for (let attempt = 0; ; attempt++) {
    const gaps = find(await readDocument(client, resource, signal));
    const delayMs = CONFIRM_AFTER_MS[attempt];
    if (gaps.length === 0 || delayMs === undefined) return gaps;
    await pause(delayMs, signal ?? new AbortController().signal);
  }
}

async function readDocument(client: Client, resource: Resource, signal?: AbortSignal): Promise<OpenApiDocument> {
  const request = { target: { verb: 'get', resource }, path: `/openapi/v3${apiPath(resource)}`, signal } as const;
  try {
    return await read(ApiClient.channelOf(client), request, (bytes) => parse(bytes.toString()) ?? {});
  } catch (error) {
    if (error instanceof ApiError && error.code === 404) return {};
    throw error;
  }
}
