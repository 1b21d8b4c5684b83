const START = '<!-- figures:start -->';
const END = '<!-- figures:end -->';

/** Replaces what lies between the markers, and nothing else. */
export function withFigures(page: string, figures: string): string {
  const [start, end] = [page.indexOf(START), page.indexOf(END)];
  if (start < 0 || end < start)
    throw new Error(`the page has no place for the figures: it needs ${START}, then ${END}`);
  return `${page.slice(0, start)}${START}\n\n${figures}\n\n${page.slice(end)}`;
}
