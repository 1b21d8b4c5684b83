import { isDeepStrictEqual } from 'node:util';
import type { Resource } from '@keelson/client';
import { isBuiltIn, isZeroValue } from '../built-in.js';
import { isFields, type Fields } from '../merge.js';
import type { Child } from './child.js';
import { fieldsOf, isApplyBy, isLeaf, listKeysOf, type Entries, type FieldSet } from './managed-fields.js';

/**
 * Whether it is certain that applying the child again would change nothing.
 *
 * How the server merges depends on the schema, so this does not imitate it. It relies on three facts. Whoever changes a
 * field, or anything inside an atomic one, takes it from us. So if we still own exactly the desired fields, nobody has.
 * And if the stored child has the desired values, among them the digest of which fields were applied, nor have we.
 */
export function isProvenNoOp(resource: Resource, manager: string, stored: object, entries: Entries, desired: Child) {
  const entry = entries.find((candidate) => isApplyBy(candidate, manager));
  if (entry?.apiVersion !== resource.apiVersion) return false;
  const omitsZeroValues = isBuiltIn(resource);

  function isOwned(actual: unknown, wanted: unknown, owned: FieldSet | undefined): boolean {
    if (Array.isArray(wanted)) {
      const list = owned && listKeysOf(owned);
      // An empty list of keyed items leaves no trace in the entry.
      if (!list) return (owned !== undefined || wanted.length === 0) && contains(actual, wanted);
      const items = Array.isArray(actual) ? actual.filter((item) => owned[list.keyOf(item)]) : [];
      if (items.length !== wanted.length || list.count !== wanted.length) return false;
      return items.every((item, at) => isOwned(item, wanted[at], owned[list.keyOf(item)]));
    }
    if (!owned) return isFields(wanted) && !isZeroValue(wanted) && ownsFields(actual, wanted, {});
    if (!isFields(wanted) || isZeroValue(wanted)) return Object.keys(owned).every(isSelf) && contains(actual, wanted);
    if (!isLeaf(owned)) return ownsFields(actual, wanted, owned);
    // Either an atomic map, or one whose every field was taken from us. Equal fields make it a no-op in both cases.
    return isFields(actual) && Object.keys(wanted).every((name) => isDeepStrictEqual(actual[name], wanted[name]));
  }

  function ownsFields(actual: unknown, wanted: Fields, owned: FieldSet): boolean {
    const fields = isFields(actual) ? actual : {};
    return (
      Object.keys(owned).every((key) => isSelf(key) || Object.hasOwn(wanted, key.slice(2))) &&
      Object.keys(wanted).every((name) => isOwned(fields[name], wanted[name], owned[`f:${name}`]))
    );
  }

  /** The server's defaults may add to what was given. */
  function contains(actual: unknown, wanted: unknown): boolean {
    if (actual === undefined) return wanted === null || (omitsZeroValues && isZeroValue(wanted));
    if (Array.isArray(wanted)) {
      const isAsLong = Array.isArray(actual) && actual.length === wanted.length;
      return isAsLong && wanted.every((item, at) => contains(actual[at], item));
    }
    if (!isFields(wanted)) return actual === wanted;
    return isFields(actual) && Object.keys(wanted).every((name) => contains(actual[name], wanted[name]));
  }

  // Nobody owns what names the object.
  const { apiVersion: _apiVersion, kind: _kind, ...body } = desired;
  const { name: _name, namespace: _namespace, ...metadata } = desired.metadata;
  return ownsFields(stored, { ...body, metadata }, fieldsOf(entry));
}

const isSelf = (key: string) => key === '.';
