import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { upgradeStepsSince } from '../../../scripts/changelog.js';
import { applyEdit } from './apply-edit.js';
import { EDITS } from './edits.js';
import { exportRelease, RELEASE } from './release.js';

/** The pages, the programs and their tests, and nothing of the released packages' code. */
const PATHS = [
  'README.md',
  'docs',
  ':(glob)packages/*/README.md',
  'apps/reference-operator',
  'apps/scenarios/test/tutorial.test.ts',
];

/** Writes the released programs into a folder, as a user has them after following the changelog's upgrade steps. */
export async function exportPrograms(directory) {
  exportRelease(directory, PATHS);
  const steps = await upgradeStepsSince(RELEASE.version);
  for (const edit of EDITS) {
    const path = join(directory, edit.file);
    await writeFile(path, applyEdit(await readFile(path, 'utf8'), edit, steps));
  }
}
