import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** A scratch folder, in which the built command runs. */
export async function scratch({ onTestFinished }) {
  const directory = await mkdtemp(join(tmpdir(), 'keelson-cli-'));
  onTestFinished(() => rm(directory, { recursive: true }));

  function launch(args, { input = '', env = {} } = {}) {
    const child = spawn(process.execPath, [pathOf('../dist/main.js'), ...args], {
      cwd: directory,
      env: { ...process.env, ...env },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => (output[stream] += chunk));
    child.stdin.end(input);
    return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
  }
  const keelson = (...given) => launch(...given).ended;
  const read = (path) => readFile(join(directory, path), 'utf8');
  const write = (path, text) => writeFile(join(directory, path), text);
  return {
    ...{ directory, launch, keelson, read, write },
    edit: async (path, from, to) => write(path, (await read(path)).replace(from, to)),
    /** Makes it a project, with this repository's packages in place of an install. */
    async init() {
      await keelson(['init', '.', '--name=shop']);
      await symlink(pathOf('../../../node_modules'), join(directory, 'node_modules'));
    },
  };
}
