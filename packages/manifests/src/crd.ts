import type { Resource } from '@keelson/client';
import { resourceName, resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { plainJson, type Manifest } from './manifest.js';
import { rootSchema } from './schema/root.js';
import { lossesWithoutConversion } from './versions.js';

const COLUMN_RULES = {
  name: option.required(option.text),
  type: option.required(option.oneOf('string', 'integer', 'number', 'boolean', 'date')),
  jsonPath: option.required(option.rule("a path such as '.spec.size'", (value) => /^\../.test(String(value)))),
  description: option.text,
  priority: option.rule('a whole number', Number.isInteger),
};

/**
 * The CRD of one kind. Of several versions, exactly one has `storage: true`.
 * Where their fields differ, `spec.conversion` asks for a webhook, and the server refuses the CRD until it names one.
 * @throws SchemaError for a schema that Kubernetes cannot express, with the path of the field.
 */
export function customResourceDefinition(...versions: readonly Resource[]): Manifest {
  for (const resource of versions.length > 0 ? versions : [undefined]) {
    checkOptions('customResourceDefinition', { resource }, { resource: resourceOption });
  }
  checkVersions(versions);
  const { group, kind, plural, scope } = versions[0]!;
  const sorted = versions.toSorted((a, b) => (a.version < b.version ? -1 : 1));
  const shortNames = [...new Set(sorted.flatMap((version) => version.shortNames ?? []))];
  const served = sorted.map((resource) => ({
    name: resource.version,
    served: true,
    storage: versions.length === 1 || resource.storage === true,
    subresources: { status: {} },
    additionalPrinterColumns: resource.printerColumns,
    schema: { openAPIV3Schema: rootSchema(resource) },
  }));
  // The server takes no CRD in a Kubernetes group without a word on whether the project approved it.
  const reserved = /(^|\.)(k8s|kubernetes)\.io$/.test(group);
  return plainJson({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${group}`,
      annotations: reserved ? { 'api-approved.kubernetes.io': 'unapproved' } : undefined,
    },
    spec: {
      group,
      scope,
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: shortNames.length > 0 ? shortNames : undefined,
      },
      versions: served,
      conversion: lossesWithoutConversion(served).length > 0 ? { strategy: 'Webhook' } : undefined,
    },
  });
}

function checkVersions(versions: readonly Resource[]): void {
  const first = versions[0]!;
  const refuse = (problem: string) => new TypeError(`${resourceName(first)}: ${problem}`);
  if (!first.group.includes('.')) throw refuse("the group of a CRD needs a dot, as in 'example.com'");
  for (const [index, resource] of versions.entries()) {
    for (const field of ['group', 'kind', 'plural', 'scope'] as const) {
      if (resource[field] === first[field]) continue;
      throw refuse(`the versions of one kind must agree on ${field}, got ${first[field]} and ${resource[field]}`);
    }
    if (versions.findIndex(({ version }) => version === resource.version) < index) {
      throw refuse(`version ${resource.version} is given twice`);
    }
    for (const [position, column] of (resource.printerColumns ?? []).entries()) {
      checkOptions(`${resourceName(first)}/${resource.version}: printerColumns[${position}]`, column, COLUMN_RULES);
    }
  }
  const stored = versions.filter(({ storage }) => storage ?? versions.length === 1);
  if (stored.length !== 1) throw refuse(`exactly one version must have \`storage: true\`, got ${stored.length}`);
}
