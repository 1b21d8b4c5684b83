import { defineResource, type Resource } from '@keelson/client';
import { parseAllDocuments, visit, type Document } from 'yaml';
import type { Schema } from './types.js';

export interface Crd {
  /** As in `certificates.cert-manager.io`. */
  readonly name: string;
  /** Those that are served, the stored one first. */
  readonly versions: readonly { readonly resource: Resource; readonly schema: Schema }[];
}

/** Anything may be missing, or be something else. */
interface Manifest {
  readonly apiVersion?: unknown;
  readonly kind?: unknown;
  readonly items?: unknown;
  readonly metadata?: { readonly name?: unknown };
  readonly spec?: Pick<Resource, 'group' | 'scope'> & {
    readonly names?: Pick<Resource, 'kind' | 'plural'>;
    readonly versions?: readonly ({
      name: string;
      served?: boolean;
      storage?: boolean;
      schema?: { openAPIV3Schema?: Schema };
    } | null)[];
  };
}

const RENDER_FIRST =
  'is a Helm template: render it first, as in `helm template <chart> --include-crds | keelson import`';

/** The CRDs in YAML or JSON text, among any other objects. `source` names the text in errors. */
export function crdsIn(text: string, source: string): Crd[] {
  return parseAllDocuments(text.replace(/\r\n?/g, '\n'), { merge: true, uniqueKeys: false }).flatMap((document) => {
    const [error] = document.errors;
    if (error ? /^[^#\n]*\{\{[- ]/m.test(text) : hasTemplate(document)) throw new Error(`${source} ${RENDER_FIRST}`);
    if (error)
      throw new Error(`${source} is not valid YAML or JSON: ${error.message.split('\n')[0]!.replace(/:$/, '')}`, {
        cause: error,
      });
    return definitionsIn(document.toJS()).map((manifest) => toCrd(manifest, source));
  });
}

/** YAML reads `{{ .Values.name }}` as a map whose key is a map. The same in a description is only text. */
function hasTemplate(document: Document): boolean {
  let found = false;
  visit(document, { Map: (role) => void (found ||= role === 'key') });
  return found;
}

function definitionsIn(value: unknown, listedAs?: Manifest): Manifest[] {
  if (Array.isArray(value)) return value.flatMap((item) => definitionsIn(item, listedAs));
  const manifest = { ...listedAs, ...(Object(value) as Manifest) };
  const { apiVersion, kind, items } = manifest;
  // The server's own lists do not repeat the kind in each item.
  if (String(kind).endsWith('List')) return definitionsIn(items ?? [], { apiVersion, kind: String(kind).slice(0, -4) });
  return kind === 'CustomResourceDefinition' ? [manifest] : [];
}

const versionsOf = (spec: NonNullable<Manifest['spec']>) => spec.versions ?? [];

function toCrd({ apiVersion, metadata, spec }: Manifest, source: string): Crd {
  const refuse = (problem: string) =>
    new Error(`${source}: the CRD ${JSON.stringify(metadata?.name ?? '')} ${problem}`);
  if (apiVersion === 'apiextensions.k8s.io/v1beta1') {
    throw refuse(
      'is apiextensions.k8s.io/v1beta1, which Kubernetes 1.22 removed: get its v1 form from a newer release, or from `kubectl get crd -o yaml`',
    );
  }
  if (!spec?.names || !Array.isArray(spec.versions)) throw refuse('lacks spec.names or spec.versions, as a patch does');
  const {
    group,
    scope,
    names: { kind, plural },
  } = spec;
  if (JSON.stringify([group, kind, plural]).includes('{{')) throw new Error(`${source} ${RENDER_FIRST}`);
  const served = versionsOf(spec).flatMap((version) => (version && version.served !== false ? [version] : []));
  if (served.length === 0) throw refuse('serves no version');
  const versions = served
    .sort((a, b) => Number(b.storage ?? false) - Number(a.storage ?? false))
    .map(({ name: version, schema }) => {
      if (!schema?.openAPIV3Schema) throw refuse(`has no schema for ${JSON.stringify(version)}`);
      try {
        return { resource: defineResource({ group, version, kind, plural, scope }), schema: schema.openAPIV3Schema };
      } catch (error) {
        throw refuse(`is not valid: ${(error as Error).message.replace('defineResource: ', '')}`);
      }
    });
  return { name: `${plural}.${group}`, versions };
}
