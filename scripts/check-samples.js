// Type-checks each ```ts block of the documentation as a module of its own, against the built packages. Given a
// folder, it checks the pages there instead, against the packages that are installed there.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import ts from 'typescript';
import { codeBlocks } from './code-blocks.js';
import { root } from './run.js';

const top = resolve(process.argv[2] ?? root);
const within = (folder, options) => readdirSync(join(top, folder), options).map((name) => join(top, folder, name));
const pages = [
  ...[top, ...within('packages'), ...within('apps')].map((folder) => join(folder, 'README.md')).filter(existsSync),
  ...within('docs', { recursive: true }).filter((path) => path.endsWith('.md')),
];

// Each is a virtual file beside its page, padded so that its line numbers are the page's.
const samples = new Map(
  pages.flatMap((page) =>
    codeBlocks(readFileSync(page, 'utf8'), 'ts', 'typescript').map(({ code, line }) => [
      `${page}.${line}.mts`,
      '\n'.repeat(line) + code,
    ]),
  ),
);

const { config } = ts.readConfigFile(join(root, 'tsconfig.base.json'), ts.sys.readFile);
const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, root);
const host = ts.createCompilerHost(options);
host.readFile = (path) => samples.get(path) ?? ts.sys.readFile(path);
const problems = ts.getPreEmitDiagnostics(ts.createProgram([...samples.keys()], options, host));

for (const { file, start, messageText } of problems) {
  const page = file && relative(top, file.fileName).replace(/\.\d+\.mts$/, '');
  const place = file ? `${page}:${file.getLineAndCharacterOfPosition(start).line + 1}: ` : '';
  console.error(place + ts.flattenDiagnosticMessageText(messageText, '\n'));
}
console.log(`${samples.size} samples in ${pages.length} pages, ${problems.length} errors`);
if (problems.length > 0 || samples.size === 0) process.exitCode = 1;
