import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { exportRelease } from '../released/release.js';

/** Builds the released reference operator once for all the tests, with the release's own lock and scripts. */
export default async function setup({ provide }) {
  const release = await mkdtemp(join(tmpdir(), 'keelson-release-'));
  const remove = () => rm(release, { recursive: true });
  try {
    exportRelease(release);
    execFileSync(process.execPath, ['scripts/build.js', 'build', '--filter=ipam-operator'], { cwd: release });
  } catch (cause) {
    await remove();
    throw new Error('cannot build the released reference operator', { cause });
  }
  provide('releasedOperator', join(release, 'apps/reference-operator'));
  return remove;
}
