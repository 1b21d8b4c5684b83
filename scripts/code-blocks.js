/** The fenced blocks of a Markdown text in one of the given languages. `line` is that of the opening fence. */
export function codeBlocks(markdown, ...languages) {
  const fenced = /^(?<indent> *)(?<fence>`{3,})(?<language>\w*).*\r?\n(?<code>[^]*?)^ *\k<fence>\s*$/gm;
  return [...markdown.matchAll(fenced)]
    .filter(({ groups }) => languages.includes(groups.language))
    .map(({ groups, index }) => ({
      code: groups.code.replace(new RegExp(`^${groups.indent}`, 'gm'), ''),
      line: markdown.slice(0, index).split('\n').length,
    }));
}
