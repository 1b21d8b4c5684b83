/** A resource's schema or rules say something that a CRD, or a stored object, cannot. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
  /** The field, such as `spec.ports[].name`. */
  readonly path: string;

  constructor(resource: string, path: string, problem: string) {
    super(`${resource}: ${path}: ${problem}`);
    this.path = path;
  }
}
