import type { Scalar } from 'yaml';
import { ConfigError } from './errors.js';

const PLAIN_PROPERTY = { writable: true, enumerable: true, configurable: true };

/** Go's dialect: YAML 1.1 without dates or base 60, the first document only, and the last of two equal keys. */
export async function parseYaml(text: string, origin: string): Promise<unknown> {
  // Through `default`, which is all that a bundle with code splitting gives of a CommonJS module.
  const { parseAllDocuments, visit } = (await import('yaml')).default;
  // YAML counts a lone CR as a line break, and the parser does not.
  const [document] = parseAllDocuments(text.replace(/\r\n?/g, '\n'), {
    version: '1.1',
    uniqueKeys: false,
    logLevel: 'silent',
    customTags: (tags) =>
      tags.filter((tag) => typeof tag === 'string' || (tag.format !== 'TIME' && !tag.tag.endsWith(':timestamp'))),
  });
  // The parser's own messages quote the text, which may be a credential: only codes and positions are passed on.
  const [error] = document?.errors ?? [];
  if (error) {
    const problem = error.code.toLowerCase().replaceAll('_', ' ');
    const [at] = error.linePos ?? [];
    throw new ConfigError(`${origin}: invalid YAML${at ? ` at line ${at.line}, column ${at.col}` : ''} (${problem})`);
  }
  if (!document) return undefined;
  try {
    visit(document, { Scalar: (_key, node) => letMergeOverwrite(node) });
    return document.toJS() as unknown;
  } catch {
    throw new ConfigError(`${origin}: invalid YAML (an alias or a merge is undefined, misplaced or used too often)`);
  }
}

/** Against the YAML rule, Go lets `<<` overwrite the keys above it. That can decide who the user is. */
function letMergeOverwrite(key: Scalar): void {
  const merge = key.addToJSMap;
  if (!merge) return;
  key.addToJSMap = (context, target, source) => {
    const merged = new Map<string, unknown>();
    merge(context, merged, source);
    if (target instanceof Map) merged.forEach((value, name) => target.set(name, value));
    else merged.forEach((value, name) => Object.defineProperty(target, name, { value, ...PLAIN_PROPERTY }));
  };
}
