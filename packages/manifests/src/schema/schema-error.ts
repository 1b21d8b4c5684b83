import { SchemaError } from '@keelson/client';

/** A place in one resource's schema, which knows how to name itself in an error. */
export class Field {
  constructor(
    private readonly resource: string,
    private readonly path: string,
  ) {}

  child(name: string): Field {
    return new Field(this.resource, `${this.path}.${name}`);
  }

  /** The items of a list, or the values of a map. */
  each(): Field {
    return new Field(this.resource, `${this.path}[]`);
  }

  error(problem: string): SchemaError {
    return new SchemaError(this.resource, this.path, problem);
  }

  inexpressible(what: string, mend: string): SchemaError {
    return this.error(`a CRD cannot express ${what}: ${mend}`);
  }
}

export const USE_CEL = 'state it as a CEL rule in `validations` instead';
