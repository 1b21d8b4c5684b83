import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const within = (folder) => readdirSync(join(root, folder)).map((name) => join(root, folder, name));
const manual = within('docs').filter((path) => path.endsWith('.md'));
const readmes = [root, ...within('packages'), ...within('apps')].map((folder) => join(folder, 'README.md'));

const proseOf = (page) => readFileSync(page, 'utf8').replaceAll(/^ *```[^]*?^ *```/gm, '');
const linksOf = (page) => [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it('has no link to a file or a heading that is not there', () => {
  const broken = [...manual, ...readmes.filter(existsSync)].flatMap((page) =>
    linksOf(page)
      .filter((link) => {
        const [file, anchor] = link.split('#');
        const target = file ? join(dirname(page), file) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map((link) => `${page.slice(root.length)}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it('lists every page in its table of contents', () => {
  const contents = join(root, 'docs/README.md');
  const listed = linksOf(contents).map((link) => join(root, 'docs', link));
  expect(manual.filter((page) => page !== contents && !listed.includes(page))).toEqual([]);
});
