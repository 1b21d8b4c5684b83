import { Document, visit } from 'yaml';

/** Line breaks or errors to a YAML 1.1 parser, unless they are escaped. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** kubectl takes more for a number than any YAML version does, such as `0X1F`, `+_1` and `1_e3`. */
const MAYBE_A_NUMBER = /^[-+._\d][-+._\da-fox]*$/i;

/** In a block of lines, kubectl takes this for indentation: it drops a space, and refuses a tab. */
const LEADING_SPACE = /^\s/;

/** Kubernetes reads YAML 1.1, where a bare `on` or `no` is a boolean. This reads the same in 1.1 and 1.2. */
export function toYaml(objects: readonly object[], mustQuote?: (text: string) => boolean): string {
  return objects.map((object) => toDocument(object, mustQuote)).join('---\n');
}

/** kustomize writes what it has read as YAML again, and silently changes two things however they were quoted. */
export function toKustomizeYaml(path: string, objects: readonly object[]): string {
  const refuse = (what: string) => new TypeError(`generateManifests: kustomize would corrupt ${what}, in ${path}`);
  JSON.stringify(objects, (key, value: unknown) => {
    if (key === '<<') throw refuse("the key '<<'");
    const texts = typeof value === 'string' ? [key, value] : [key];
    if (texts.some((text) => text.includes('\u0085'))) throw refuse(`the character U+0085 at '${key}'`);
    return value;
  });
  return toYaml(objects);
}

function toDocument(object: object, mustQuote?: (text: string) => boolean): string {
  const document = new Document(object, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && (needsQuotes(node.value) || mustQuote?.(node.value)))
        node.type = 'QUOTE_DOUBLE';
    },
  });
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return document.toString({ lineWidth: 0 }).replace(UNPRINTABLE, escape);
}

function needsQuotes(text: string): boolean {
  return [MAYBE_A_NUMBER, LEADING_SPACE, UNPRINTABLE].some((pattern) => text.search(pattern) >= 0);
}
