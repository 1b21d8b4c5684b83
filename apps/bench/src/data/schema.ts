export const string = { type: 'string' };
export const integer = { type: 'integer' };
export const strings = { type: 'object', additionalProperties: string };
export const object = (properties: object) => ({ type: 'object', properties });
export const array = (items: object) => ({ type: 'array', items });

export const condition = object({
  type: string,
  status: string,
  reason: string,
  message: string,
  lastTransitionTime: string,
  observedGeneration: integer,
});

/** Written out, and not generated from Keelson's schemas, so that the server's work favours no contender. */
export function crd(names: { kind: string; plural: string }, openAPIV3Schema: object, subresources?: object) {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${names.plural}.bench.example.com` },
    spec: {
      group: 'bench.example.com',
      scope: 'Namespaced',
      names,
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema }, subresources }],
    },
  };
}
