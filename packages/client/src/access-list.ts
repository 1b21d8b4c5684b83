import { checkOptions } from '@keelson/lifecycle/internal';
import type { Access } from './declarations.js';
import { accessIn, namespacesOption, type Namespaces } from './namespaces.js';

/** A right as an author asks for it. */
export interface RequiredAccess extends Omit<Access, 'namespaces'> {
  /** @defaultValue the manager's */
  readonly namespaces?: Namespaces;
}

/** Rights that hold in an operator's namespaces, unless they name their own. */
export class AccessList {
  readonly all: Access[] = [];
  readonly #namespaces: Namespaces | undefined;

  constructor(namespaces: Namespaces | undefined) {
    this.#namespaces = namespaces;
  }

  readonly add = (...required: RequiredAccess[]): void => {
    for (const { namespaces, ...access } of required) {
      if (!Array.isArray(namespaces)) checkOptions('requires', { namespaces }, { namespaces: namespacesOption });
      const byDefault = access.resource.scope === 'Cluster' || access.namespaceSelector ? undefined : this.#namespaces;
      this.all.push({ ...access, ...accessIn(namespaces ?? byDefault) });
    }
  };
}
