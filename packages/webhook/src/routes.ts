import type { KubeObject, Resource } from '@keelson/client';
import { resourceName, resourceOption, type WebhookDeclaration } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import type { Operation } from './admission-request.js';
import type { AdmissionDeclaration, AdmissionRoute } from './admission.js';
import type { Conversion, ConversionRoute } from './conversion.js';
import type { MutationOptions } from './webhooks.js';

export type Route = AdmissionRoute | ConversionRoute;

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const matching = (expected: string, pattern: string) =>
  option.rule(expected, (value) => typeof value === 'string' && new RegExp(`^${pattern}$`).test(value));
const requiredFunction = option.required(option.function);

/** The declared routes, by path. What the API server would refuse in a configuration is refused here. */
export class Routes {
  readonly byPath = new Map<string, Route>();

  addAdmission(
    type: AdmissionDeclaration['type'],
    resource: Resource,
    handler: AdmissionRoute['handler'],
    options: MutationOptions = {},
  ): void {
    const verb = type === 'validating' ? 'validate' : 'mutate';
    const possible = type === 'validating' ? ['CREATE', 'UPDATE', 'DELETE'] : ['CREATE', 'UPDATE'];
    checkOptions(verb, { resource, handler }, { resource: resourceOption, handler: requiredFunction });
    checkOptions(verb, options, {
      operations: option.rule(
        `a list of some of ${possible.join(', ')}`,
        (list) => Array.isArray(list) && list.length > 0 && list.every((item) => possible.includes(item as string)),
      ),
      subresources: option.rule(
        "a list of names, such as ['status']",
        (list) => Array.isArray(list) && list.every((item) => /^[a-z][a-z0-9]*$/.test(String(item))),
      ),
      ...(type === 'mutating' && { reinvocationPolicy: option.oneOf('Never', 'IfNeeded') }),
      cacheFree: option.boolean,
      systemNamespaces: option.boolean,
      failurePolicy: option.oneOf('Fail', 'Ignore'),
      timeoutSeconds: option.rule(
        'a whole number from 1 to 30',
        (seconds) => Number.isInteger(seconds) && (seconds as number) >= 1 && (seconds as number) <= 30,
      ),
      sideEffects: option.oneOf('None', 'NoneOnDryRun'),
      name: matching("a DNS name of three parts or more, such as 'quota.example.com'", `${LABEL}(\\.${LABEL}){2,}`),
      path: matching("a path of lower-case names, such as '/validate-quota'", `(/${LABEL}(\\.${LABEL})*)+`),
    });
    const { group, version, kind, plural } = resource;
    const {
      name = `${plural}.${version}.${group || 'core'}`,
      path = pathOf(verb, group, version, kind),
      failurePolicy = 'Fail',
      sideEffects = 'None',
      timeoutSeconds = 10,
      cacheFree = false,
      systemNamespaces,
      subresources,
      reinvocationPolicy,
    } = options;
    const operations = [...new Set<Operation>(options.operations ?? ['CREATE', 'UPDATE'])];

    const mend = `give each further handler of ${kind} a path and a name of its own`;
    if (this.byPath.has(path)) throw new Error(`${verb}: the path ${path} is taken: ${mend}`);
    if (this.declarations().some((other) => other.type === type && other.name === name)) {
      throw new Error(`${verb}: the name ${name} is taken: ${mend}`);
    }
    const declaration = {
      type,
      name,
      path,
      resource,
      operations,
      failurePolicy,
      sideEffects,
      timeoutSeconds,
      systemNamespaces,
      subresources: subresources && [...new Set(subresources)],
      reinvocationPolicy,
    };
    this.byPath.set(path, { declaration, cacheFree, handler });
  }

  addConversion(hub: Resource, spoke: Resource, conversion: Conversion<KubeObject, KubeObject>): void {
    checkOptions('convert', { hub, spoke }, { hub: resourceOption, spoke: resourceOption });
    checkOptions('convert', conversion, { toHub: requiredFunction, fromHub: requiredFunction });
    if (resourceName(hub) !== resourceName(spoke) || hub.kind !== spoke.kind || hub.version === spoke.version) {
      const given = [hub, spoke].map((resource) => `${resourceName(resource)}/${resource.version}`).join(' and ');
      throw new Error(`convert: expected two versions of one kind, got ${given}`);
    }
    const path = pathOf('convert', hub.group, hub.kind);
    const route: Route = this.byPath.get(path) ?? { hub, spokes: new Map() };
    if (!('hub' in route) || route.hub.group !== hub.group) throw new Error(`convert: the path ${path} is taken`);
    if (route.hub.version !== hub.version) {
      throw new Error(`convert: the hub of ${hub.kind} is ${route.hub.version}, and a kind has only one`);
    }
    if (route.spokes.has(spoke.apiVersion)) {
      throw new Error(`convert: ${hub.kind} already has a conversion for ${spoke.version}`);
    }
    route.spokes.set(spoke.apiVersion, { ...conversion, resource: spoke });
    this.byPath.set(path, route);
  }

  declarations(): WebhookDeclaration[] {
    return [...this.byPath].map(([path, route]) => {
      if ('declaration' in route) return route.declaration;
      const spokes = [...route.spokes.values()].map(({ resource }) => resource);
      return { type: 'conversion', path, versions: [route.hub, ...spokes] };
    });
  }
}

function pathOf(...parts: string[]): string {
  return `/${parts.join('-').replaceAll('.', '-').toLowerCase()}`;
}
