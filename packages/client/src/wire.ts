import type { KubeObject } from './object.js';

/** The fields that client-node's generator had to rename. */
interface WireNames {
  _continue: 'continue';
  _default: 'default';
  _enum: 'enum';
  _from: 'from';
  _int: 'int';
  x_kubernetes_embedded_resource: 'x-kubernetes-embedded-resource';
  x_kubernetes_int_or_string: 'x-kubernetes-int-or-string';
  x_kubernetes_list_map_keys: 'x-kubernetes-list-map-keys';
  x_kubernetes_list_type: 'x-kubernetes-list-type';
  x_kubernetes_map_type: 'x-kubernetes-map-type';
  x_kubernetes_preserve_unknown_fields: 'x-kubernetes-preserve-unknown-fields';
  x_kubernetes_validations: 'x-kubernetes-validations';
}

type WireName<Model, Field> = Field extends keyof WireNames
  ? WireNames[Field]
  : Field extends 'ref' | 'schema'
    ? 'exclusiveMaximum' extends keyof Model // Only a JSON schema spells these two with a dollar sign.
      ? `$${Field}`
      : Field
    : Field;

type Wire<Model> = unknown extends Model
  ? unknown
  : Model extends Date
    ? string
    : Model extends (infer Item)[]
      ? Wire<Item>[]
      : Model extends object
        ? { [Field in keyof Model as WireName<Model, Field>]: Wire<Model[Field]> }
        : Model;

/** One of client-node's models as it is on the wire: timestamps are strings, and fields have their wire names. */
export type WireObject<Model> = KubeObject & Wire<Omit<Model, keyof KubeObject>>;
