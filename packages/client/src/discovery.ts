import { checkOptions, option } from '@keelson/lifecycle/internal';
import { read, type Channel } from './call.js';
import { InvalidReplyError, ResourceNotServedError } from './errors.js';
import { parse } from './json.js';
import type { RequestOptions } from './request-options.js';
import { defineResource, NAME_RULES, type CustomObject, type Resource } from './resource.js';
import { apiPath } from './target.js';

export interface KindName {
  /** Empty for the core group. */
  readonly group: string;
  readonly kind: string;
  /** @defaultValue the server's most preferred version that has the kind */
  readonly version?: string;
}

interface Documents {
  /** Each lists its versions in the order of preference. */
  readonly groups: { name: string; versions: { version: string }[] }[];
  readonly resources: { name: string; kind: string; namespaced: boolean }[];
}

type Unstructured = CustomObject<Record<string, unknown>, Record<string, unknown>>;

/** Discovery, one group at a time, so that an aggregated API which is down fails only the questions about itself. */
export async function serves(channel: Channel, resource: Resource, options: RequestOptions): Promise<boolean> {
  if (!(await versionsOf(channel, resource, options)).includes(resource.version)) return false;
  const served = await discover(channel, resource, apiPath(resource), 'resources', options);
  return served.some(({ name }) => name === resource.plural);
}

export async function resolve(
  channel: Channel,
  name: KindName,
  options: RequestOptions,
): Promise<Resource<Unstructured>> {
  const { group: groupRule, kind: kindRule, version: versionRule } = NAME_RULES;
  checkOptions('resolve', name, {
    group: option.required(groupRule),
    kind: option.required(kindRule),
    version: versionRule,
  });
  const { group, kind } = name;
  /** Names the kind in errors, until its plural is known. */
  const standIn = (version = 'v1'): Resource => {
    return {
      group,
      version,
      kind,
      plural: kind,
      apiVersion: group ? `${group}/${version}` : version,
      scope: 'Cluster',
    };
  };
  for (const version of await versionsOf(channel, standIn(), options)) {
    if (version !== (name.version ?? version)) continue;
    const served = await discover(channel, standIn(version), apiPath(standIn(version)), 'resources', options);
    // Subresources, such as `pods/status`, repeat their parent's kind.
    const found = served.find((entry) => entry.kind === kind && !entry.name.includes('/'));
    if (found)
      return defineResource({
        group,
        version,
        kind,
        plural: found.name,
        scope: found.namespaced ? 'Namespaced' : 'Cluster',
      });
  }
  const where = [group || 'the core group', name.version ?? []].flat().join(', version ');
  const message = `the server has no kind ${kind} in ${where}: check the spelling, and that its CRD is installed`;
  throw new ResourceNotServedError(message, { code: 404, reason: 'ResourceNotServed' });
}

async function versionsOf(channel: Channel, resource: Resource, options: RequestOptions): Promise<string[]> {
  if (!resource.group) return ['v1'];
  const groups = await discover(channel, resource, '/apis', 'groups', options);
  return groups.find(({ name }) => name === resource.group)?.versions.map(({ version }) => version) ?? [];
}

function discover<Field extends keyof Documents>(
  channel: Channel,
  resource: Resource,
  path: string,
  field: Field,
  { signal, timeoutMs }: RequestOptions,
): Promise<Documents[Field]> {
  return read(channel, { target: { verb: 'get', resource }, path, signal, timeoutMs }, (bytes) => {
    const found = (parse(bytes.toString()) as Partial<Documents> | null)?.[field];
    if (!Array.isArray(found)) throw new InvalidReplyError('the reply is not a discovery document');
    return found as Documents[Field];
  });
}
