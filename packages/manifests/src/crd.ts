import type { Resource } from '@keelson/client';
import { resourceName, resourceOption } from '@keelson/client/internal';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { plainJson, type Manifest } from './manifest.js';
import { PRESERVE_UNKNOWN, type JsonSchema } from './schema/json-schema.js';
import { find, rootSchema } from './schema/root.js';
import { Field } from './schema/schema-error.js';
import { lossesWithoutConversion } from './versions.js';

const COLUMN_RULES = {
  name: option.required(option.text),
  type: option.required(option.oneOf('string', 'integer', 'number', 'boolean', 'date')),
  jsonPath: option.required(option.rule("a path such as '.spec.size'", (value) => /^\../.test(String(value)))),
  description: option.text,
  priority: option.rule('a whole number', Number.isInteger),
};

const AGE = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

interface CrdOptions {
  /** Adds what a controller with `standardStatus` needs, so that no new object looks ready. @defaultValue false */
  readonly standardStatus?: boolean;
}

/**
 * The CRD of one kind, from its versions and, last, any options. Of several versions, exactly one has `storage: true`.
 * Where their fields differ, `spec.conversion` asks for a webhook, and the server refuses the CRD until it names one.
 * @throws SchemaError for a schema that Kubernetes cannot express, with the path of the field.
 */
export function customResourceDefinition(
  ...given: readonly Resource[] | readonly [...Resource[], CrdOptions]
): Manifest {
  const hasOptions = given.length > 1 && !('plural' in Object(given.at(-1)));
  const versions = (hasOptions ? given.slice(0, -1) : given) as readonly Resource[];
  const options = (hasOptions ? given.at(-1) : {}) as CrdOptions;
  checkOptions('customResourceDefinition', options, { standardStatus: option.boolean });
  for (const resource of versions.length > 0 ? versions : [undefined]) {
    checkOptions('customResourceDefinition', { resource }, { resource: resourceOption });
  }
  checkVersions(versions);
  const { group, kind, plural, scope } = versions[0]!;
  const sorted = versions.toSorted((a, b) => (a.version < b.version ? -1 : 1));
  const gather = (field: 'shortNames' | 'categories') => {
    const names = [...new Set(sorted.flatMap((version) => version[field] ?? []))];
    return names.length > 0 ? names : undefined;
  };
  const served = sorted.map((resource) =>
    versionOf(resource, versions.length === 1 || resource.storage === true, options),
  );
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
        shortNames: gather('shortNames'),
        categories: gather('categories'),
      },
      versions: served,
      conversion: lossesWithoutConversion(served).length > 0 ? { strategy: 'Webhook' } : undefined,
    },
  });
}

function versionOf(resource: Resource, storage: boolean, options: CrdOptions) {
  const { version, served = true, deprecated, printerColumns, scale, selectableFields } = resource;
  const owner = `${resourceName(resource)}/${version}`;
  const root = rootSchema(resource, options);
  const pathTo =
    (use: string, ...types: JsonSchema['type'][]) =>
    (path: string) =>
      checkedPath(root, new Field(owner, path), path, use, types);
  if (scale) {
    const text = option.required(option.text);
    checkOptions(`${owner}: scale`, scale, {
      specReplicasPath: text,
      statusReplicasPath: text,
      labelSelectorPath: option.text,
    });
  }
  const hasAge = printerColumns?.some(
    ({ name, jsonPath }) => jsonPath === AGE.jsonPath || name.toLowerCase() === 'age',
  );
  return {
    name: version,
    served,
    storage,
    deprecated: deprecated ? true : undefined,
    deprecationWarning: typeof deprecated === 'string' ? deprecated : undefined,
    subresources: {
      status: {},
      scale: scale && {
        specReplicasPath: pathTo('scale', 'integer')(scale.specReplicasPath),
        statusReplicasPath: pathTo('scale', 'integer')(scale.statusReplicasPath),
        labelSelectorPath: scale.labelSelectorPath && pathTo('scale', 'string')(scale.labelSelectorPath),
      },
    },
    // The server shows the age by itself only where a kind has no columns.
    additionalPrinterColumns: printerColumns?.length && !hasAge ? [...printerColumns, AGE] : printerColumns,
    selectableFields: selectableFields?.map((field) => ({
      jsonPath: pathTo(
        'selectableFields',
        'string',
        'integer',
        'boolean',
      )(typeof field === 'string' ? field : field?.jsonPath),
    })),
    schema: { openAPIV3Schema: root },
  };
}

/** The server takes a scale whose paths lead nowhere, and then prunes what is written there. */
function checkedPath(
  root: JsonSchema,
  field: Field,
  given: string,
  use: string,
  types: readonly JsonSchema['type'][],
): string {
  const path = String(given).replace(/^\./, '');
  if (!root.properties?.[path.split('.')[0]!]?.[PRESERVE_UNKNOWN]) {
    const { type } = find(root, path, field, `\`${use}\` names this path`);
    if (!types.includes(type)) throw field.error(`\`${use}\` needs the type ${types.join(' or ')} here`);
  }
  return `.${path}`;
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
