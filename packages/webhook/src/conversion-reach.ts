import { ApiError, type Access, type Client, type Resource } from '@keelson/client';
import { resourceName, type WebhookDeclaration } from '@keelson/client/internal';
import { pause, type Telemetry } from '@keelson/lifecycle';

export interface ConversionWait {
  readonly client: Client;
  /** What the operator lists, and where. */
  readonly access: readonly Access[];
  readonly signal: AbortSignal;
  /** Called if no replica serves the conversion, so that this one must be routed to before it has listed anything. */
  onUnreachable(): void;
}

/** Time enough for a readiness probe to pass, and for the Service to follow. */
const PATIENCE_MS = 30_000;
const POLL_MS = 250;
const TIMEOUT_MS = 5_000;

/** Waits until the API server can convert what the operator lists. It gives up in silence, as those lists will say why. */
export async function awaitConversion(
  routes: readonly WebhookDeclaration[],
  { client, access, signal, onUnreachable }: ConversionWait,
  { clock, log }: Telemetry,
): Promise<void> {
  const versions = routes.flatMap((route) => (route.type === 'conversion' ? route.versions : []));
  const lists = versions.flatMap((resource) => {
    const listed = access.filter((entry) => resourceName(entry.resource) === resourceName(resource));
    const namespaces = listed.flatMap(({ verbs, namespaces }) =>
      verbs.includes('list') ? (Array.isArray(namespaces) ? (namespaces as string[]) : [undefined]) : [],
    );
    return [...new Set(namespaces)].map((namespace) => ({ resource, namespace }));
  });

  /** Whichever version an object is stored in, a list in another has to convert it. */
  async function isUnreachable(): Promise<boolean> {
    for (const { resource, namespace } of lists) if (await failsToConvert(resource, namespace)) return true;
    return false;
  }

  async function failsToConvert(resource: Resource, namespace: string | undefined): Promise<boolean> {
    const options = { namespace, metadataOnly: true, pageSize: 1, signal, timeoutMs: TIMEOUT_MS };
    try {
      await client.listEach(resource, () => Promise.reject(new Error('one object is enough')), options);
      return false;
    } catch (error) {
      return error instanceof ApiError && error.message.includes('conversion webhook');
    }
  }

  if (!(await isUnreachable())) return;
  log.info('no replica serves conversion, so this one takes traffic before its cache has synced');
  onUnreachable();
  const deadline = clock.now() + PATIENCE_MS;
  do await pause(POLL_MS, signal, clock);
  while (!signal.aborted && clock.now() < deadline && (await isUnreachable()));
}
