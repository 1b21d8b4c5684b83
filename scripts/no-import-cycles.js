// An ESLint rule. Those of the plugins skip imports of types, though a reader has to follow these too.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import ts from 'typescript';

const importsByFile = new Map();

function fileOf(specifier, importer) {
  const path = resolve(dirname(importer), specifier);
  return specifier.startsWith('.') ? [path.replace(/\.js$/, '.ts'), path].find(existsSync) : undefined;
}

function importsOf(file) {
  if (!importsByFile.has(file)) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'));
    importsByFile.set(
      file,
      importedFiles.flatMap(({ fileName }) => fileOf(fileName, file) ?? []),
    );
  }
  return importsByFile.get(file);
}

/** The files on a way from one to the other, if there is one. */
function findPath(from, to, seen = new Set()) {
  if (from === to) return [to];
  for (const next of seen.has(from) ? [] : importsOf(from)) {
    const path = findPath(next, to, seen.add(from));
    if (path) return [from, ...path];
  }
}

export const noImportCycles = {
  create: ({ filename, report }) => ({
    'ImportDeclaration, ImportExpression, ExportNamedDeclaration[source], ExportAllDeclaration'(node) {
      const imported = typeof node.source.value === 'string' && fileOf(node.source.value, filename);
      const path = imported && findPath(imported, filename);
      if (path) report({ node, message: `Imports form a circle: ${path.map((file) => basename(file)).join(' > ')}.` });
    },
  }),
};
