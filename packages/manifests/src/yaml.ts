import { Document, visit } from 'yaml';

/** Line breaks or errors to a YAML 1.1 parser, unless they are escaped. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Kubernetes reads YAML 1.1, where a bare `on` or `no` is a boolean. This reads the same in 1.1 and 1.2. */
export function toYaml(objects: readonly object[]): string {
  return objects.map(toDocument).join('---\n');
}

function toDocument(object: object): string {
  const document = new Document(object, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && node.value.search(UNPRINTABLE) >= 0) node.type = 'QUOTE_DOUBLE';
    },
  });
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return document.toString({ lineWidth: 0 }).replace(UNPRINTABLE, escape);
}
