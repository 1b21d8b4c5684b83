import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'tsup';

const root = fileURLToPath(new URL('..', import.meta.url));

/** Builds today's source, so that real child processes can run scripts that see the package as `testing`. */
export async function buildForChildren() {
  const cache = join(root, 'node_modules', '.cache');
  await mkdir(cache, { recursive: true });
  const outDir = await mkdtemp(join(cache, 'child-'));
  await build({
    config: false,
    silent: true,
    entry: [join(root, 'src/index.ts')],
    format: 'esm',
    outExtension: () => ({ js: '.mjs' }),
    skipNodeModulesBundle: true,
    removeNodeProtocol: false,
    outDir,
  });
  const prelude = `import * as testing from '${pathToFileURL(join(outDir, 'index.mjs'))}';`;

  return {
    /** The child leads a process group of its own, as a job in a terminal does. */
    run(script: string, env: NodeJS.ProcessEnv) {
      const child = spawn(process.execPath, ['--input-type=module', '-e', prelude + script], {
        env: { ...process.env, ...env },
        detached: true,
        stdio: ['ignore', 'pipe', 'inherit'],
      });
      const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
      return { child, exited: once(child, 'exit'), nextLine: async () => (await lines.next()).value };
    },
    remove: () => rm(outDir, { recursive: true }),
  };
}
