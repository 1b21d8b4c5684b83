import { ConfigError } from './errors.js';

/** Go's dialect: YAML 1.1 without dates or base 60, the first document only, and the last of two equal keys. */
export async function parseYaml(text: string, origin: string): Promise<unknown> {
  // Through `default`, which is all that a bundle with code splitting gives of a CommonJS module.
  const { parseAllDocuments } = (await import('yaml')).default;
  // YAML counts a lone CR as a line break, and the parser does not.
  const [document] = parseAllDocuments(text.replace(/\r\n?/g, '\n'), {
    version: '1.1',
    merge: false,
    uniqueKeys: false,
    logLevel: 'silent',
    customTags: (tags) =>
      tags.filter((tag) => typeof tag === 'string' || (tag.format !== 'TIME' && !/:(timestamp|merge)$/.test(tag.tag))),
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
    return document.toJS({ reviver: mergeAsGoDoes }) as unknown;
  } catch {
    throw new ConfigError(`${origin}: invalid YAML (an alias or a merge is undefined, misplaced or used too often)`);
  }
}

/** Against the YAML rule, Go lets `<<` overwrite the keys above it. That can decide who the user is. */
function mergeAsGoDoes(_key: unknown, value: unknown): unknown {
  if (!Object.hasOwn(Object(value), '<<')) return value;
  const merged = (sources: unknown) =>
    [sources]
      .flat()
      .reverse()
      .flatMap((source) => Object.entries(source as object));
  return Object.fromEntries(
    Object.entries(value as object).flatMap((entry) => (entry[0] === '<<' ? merged(entry[1]) : [entry])),
  );
}
