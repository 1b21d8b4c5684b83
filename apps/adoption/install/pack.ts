import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '../../../scripts/run.js';

/** Packs once for all the tests, into the folder that also holds their projects. */
export default function setup({ provide }) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'keelson-adoption-')));
  execFileSync(process.execPath, [join(root, 'scripts/tarballs.js'), join(scratch, 'tarballs')]);
  provide('scratch', scratch);
  return () => rm(scratch, { recursive: true });
}
