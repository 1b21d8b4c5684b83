import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, inject } from 'vitest';
import { packages } from '../../../scripts/packages.js';
import { root } from '../../../scripts/run.js';

/** What npm and vitest add to the environment, and a user's shell would not have. */
const INHERITED = /^(npm_(package_|lifecycle_|config_local_prefix)|INIT_CWD$|NODE_(ENV|PATH)$|VITEST|TEST$)/;

const TSCONFIG = {
  compilerOptions: { target: 'ES2023', lib: ['ES2023'], module: 'NodeNext', types: ['node'], strict: true },
  include: ['*.ts'],
};

// A test that fails or times out leaves its programs running.
const running = new Set<ChildProcess>();
afterEach(() => running.forEach((child) => child.kill('SIGKILL')));

export const TYPESCRIPT = ['typescript@~6.0.0', '@types/node@20'];
/** What the fixture operator needs. client-node's declarations need `@types/ws`, unless `skipLibCheck` is set. */
export const OPERATOR_TOOLS = [...TYPESCRIPT, '@types/ws@8', 'zod@4'];

/** The tarballs of the named packages, or of all. */
export function tarballs(...names) {
  return packages
    .filter(({ name }) => names.length === 0 || names.includes(name))
    .map(({ name, manifest }) => join(inject('scratch'), 'tarballs', `keelson-${name}-${manifest.version}.tgz`));
}

export const emptyFolder = () => mkdtemp(join(inject('scratch'), 'project-'));

/** Runs programs in a folder as a user's shell would, with nothing of the checkout on PATH. */
export function shellIn(directory, node = process.execPath) {
  const PATH = [dirname(node), ...process.env.PATH.split(delimiter).filter((folder) => !folder.startsWith(root))];
  const base = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name))),
    PATH: PATH.join(delimiter),
    KUBECONFIG: join(directory, 'no-cluster'),
  };

  function launch(command, args, env = {}) {
    const child = spawn(command, args, { cwd: directory, env: { ...base, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
    running.add(child.on('close', () => running.delete(child)));
    const program = {
      stdout: '',
      output: '',
      kill: (signal) => child.kill(signal),
      /** Resolves stdout, or rejects with all the output unless the exit code is 0. */
      succeeded: once(child, 'close').then(([code, signal]) => {
        if (code !== 0)
          throw new Error(`${command} ${args.join(' ')} ended with ${code ?? signal}:\n${program.output}`);
        return program.stdout;
      }),
    };
    child.stdout.setEncoding('utf8').on('data', (text) => (program.stdout += text));
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (program.output += text));
    return program;
  }

  return {
    directory,
    run: (command, args, env?) => launch(command, args, env).succeeded,

    /** Runs a Node program until `exercise` resolves, and then expects a clean exit on the signal. */
    async serve(args, env, exercise, signal = 'SIGTERM') {
      const program = launch(node, args, env);
      const endedEarly = program.succeeded.then(() => Promise.reject(new Error('it exited before it was stopped')));
      await Promise.race([exercise(program), endedEarly]).catch((cause) => {
        throw new Error(`${args.join(' ')} did not work. It printed:\n${program.output}`, { cause });
      });
      program.kill(signal);
      await program.succeeded;
    },
  };
}

/** An empty project outside the checkout, after one `npm install`. */
export async function createProject(dependencies, node?) {
  const shell = shellIn(await emptyFolder(), node);

  async function write(path, text) {
    await mkdir(dirname(join(shell.directory, path)), { recursive: true });
    await writeFile(join(shell.directory, path), text);
  }

  await write('package.json', JSON.stringify({ name: 'adopter', private: true, type: 'module' }));
  await write('tsconfig.json', JSON.stringify(TSCONFIG));
  await shell.run('npm', ['install', '--no-audit', '--no-fund', ...dependencies]);

  return {
    ...shell,
    write,
    read: (path) => readFile(join(shell.directory, path), 'utf8'),

    /** Copies fixtures in and compiles them. Without `skipLibCheck`, so that our declarations are checked too. */
    async compile(fixtures, edit = (source) => source) {
      for (const name of fixtures) {
        await write(name, edit(await readFile(new URL(`../fixtures/${name}`, import.meta.url), 'utf8')));
      }
      await shell.run('npx', ['--no', 'tsc']);
    },
  };
}
