import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command at the root of the repository. It is silent unless it fails, and then it ends the script. */
export function run(command, args, env = {}) {
  const { status, error, stdout, stderr } = spawnSync(command, args, {
    cwd: root,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    maxBuffer: 64 * 1024 * 1024,
  });
  if (status === 0) return stdout;
  console.error(`${stdout ?? ''}${stderr ?? ''}\n${[command, ...args].join(' ')} failed. ${error?.message ?? ''}`);
  process.exit(status ?? 1);
}
