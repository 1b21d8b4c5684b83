// Compares each built package's public API with its report in api/, and refuses `any`. `--update` rewrites the reports.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import ts from 'typescript';
import { codeBlocks } from './code-blocks.js';
import { packages } from './packages.js';
import { root } from './run.js';

const { update } = parseArgs({ options: { update: { type: 'boolean' } } }).values;
const entryPoint = ({ directory }) => join(directory, 'dist/index.d.ts');

function configure(pkg, folder) {
  const compilerOptions = { target: 'ES2023', lib: ['ESNext'], module: 'NodeNext', strict: true, skipLibCheck: true };
  const quiet = { default: { logLevel: 'none' } };
  return ExtractorConfig.prepare({
    packageJsonFullPath: join(pkg.directory, 'package.json'),
    configObject: {
      projectFolder: pkg.directory,
      mainEntryPointFilePath: entryPoint(pkg),
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: { compilerOptions: { ...compilerOptions, types: ['node'] }, files: [entryPoint(pkg)] },
      },
      apiReport: {
        enabled: true,
        reportFileName: pkg.name,
        reportFolder: folder,
        reportTempFolder: join(folder, 'temp'),
        // A type that an export mentions can break users too, though they cannot import it.
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: quiet, tsdocMessageReporting: quiet },
    },
  });
}

function extract(pkg, folder, compilerState) {
  const { succeeded } = Extractor.invoke(configure(pkg, folder), {
    localBuild: true,
    compilerState,
    messageCallback: (message) => (message.handled ||= message.category === 'console'),
  });
  if (!succeeded) throw new Error(`cannot extract the API of ${pkg.name}`);
  const [{ code }] = codeBlocks(readFileSync(join(folder, `${pkg.name}.api.md`), 'utf8'), 'ts');
  // Release tags and the presence of comments are not API.
  const declarations = code.replace(/^ *\/\/ (@public|\(undocumented\)|\(No @packageDoc).*\n/gm, '').trim();
  return `# ${pkg.manifest.name}\n\nWritten by \`npm run api:update\`.\n\n\`\`\`ts\n${declarations}\n\`\`\`\n`;
}

function linesWithAny(report) {
  const [{ code }] = codeBlocks(report, 'ts');
  const source = ts.createSourceFile('report.d.ts', code, ts.ScriptTarget.Latest);
  const lines = [];
  const visit = (node) => {
    if (node.kind === ts.SyntaxKind.AnyKeyword) lines.push(source.getLineAndCharacterOfPosition(node.end).line);
    ts.forEachChild(node, visit);
  };
  visit(source);
  return lines.map((line) => code.split('\n')[line].trim());
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

const folder = mkdtempSync(join(tmpdir(), 'keelson-api-'));
try {
  const additionalEntryPoints = packages.map(entryPoint);
  const compilerState = CompilerState.create(configure(packages[0], folder), { additionalEntryPoints });
  mkdirSync(join(root, 'api'), { recursive: true });
  for (const pkg of packages) {
    const report = extract(pkg, folder, compilerState);
    const path = join(root, 'api', `${pkg.name}.md`);
    if (update) writeFileSync(path, report);
    if (!existsSync(path) || readFileSync(path, 'utf8') !== report) {
      spawnSync('diff', ['-uN', path, '-'], { input: report, stdio: ['pipe', 'inherit', 'inherit'] });
      fail(`The API of ${pkg.manifest.name} has changed. If that is meant, run \`npm run api:update\`.`);
    }
    for (const line of linesWithAny(report)) fail(`${pkg.manifest.name} has \`any\` in its public API: ${line}`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
