// CHANGELOG.md is one page for all the packages, since they share a version. Each changeset becomes one entry.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import readChangesets from '@changesets/read';
import { format, resolveConfig } from 'prettier';
import { root } from './run.js';

const CHANGELOG = join(root, 'CHANGELOG.md');
const UPGRADE_STEP = /^ *\*\*Upgrade:\*\*[^]*/m;

export const pendingChangesets = () => readChangesets(root);

/** The upgrade steps after a version, pending ones included. A step runs from `**Upgrade:**` to the end of its entry. */
export async function upgradeStepsSince(version) {
  const [newer, older] = readFileSync(CHANGELOG, 'utf8').split(`\n## ${version}\n`);
  if (older === undefined) throw new Error(`CHANGELOG.md has no heading for the version ${version}`);
  const released = newer.split(/^(?=[-#])/m);
  const pending = (await pendingChangesets()).map(({ summary }) => summary);
  return [...released, ...pending].flatMap((entry) => entry.match(UPGRADE_STEP) ?? []);
}

/** Puts a version above the earlier ones, with the changes that users must act on first. */
export async function addToChangelog(version, changesets) {
  const groups = ['Changes with an upgrade step', 'Other changes'].map((heading, index) => {
    const members = changesets.filter(({ summary }) => UPGRADE_STEP.test(summary) === (index === 0));
    return members.length > 0 ? `### ${heading}\n\n${members.map(toEntry).sort().join('\n\n')}\n\n` : '';
  });
  const text = readFileSync(CHANGELOG, 'utf8').replace(/^(?=## )/m, () => `## ${version}\n\n${groups.join('')}`);
  writeFileSync(CHANGELOG, await format(text, { ...(await resolveConfig(CHANGELOG)), filepath: CHANGELOG }));
}

function toEntry({ releases, summary }) {
  const names = releases.map(({ name }) => name.replace('@keelson/', '')).sort();
  return `- **${names.join(', ')}:** ${summary.replace(/\n(?=.)/g, '\n  ')}`;
}
