import { execFileSync, spawnSync } from 'node:child_process';
import { root } from '../../../scripts/run.js';

/** The last release. docs/architecture.md says when to move it forward. */
export const RELEASE = { version: '0.1.0', commit: 'f14aa618a0bc1a86f440c9b68804a2ab1338d994' };

/** Writes the release's files into a folder: those under the given paths, or all. */
export function exportRelease(directory, paths = []) {
  const { status, error } = spawnSync('git', ['cat-file', '-e', `${RELEASE.commit}^{commit}`], { cwd: root });
  if (status !== 0) {
    throw new Error(
      `cannot find the released commit ${RELEASE.commit}: this check needs a git clone with its history. ` +
        'In a shallow clone, run `git fetch --unshallow`.',
      { cause: error },
    );
  }
  const archive = execFileSync('git', ['archive', RELEASE.commit, '--', ...paths], { cwd: root, maxBuffer: 2 ** 28 });
  execFileSync('tar', ['--extract', '--file=-', '--directory', directory], { input: archive });
}
