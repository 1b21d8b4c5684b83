export interface Edit {
  /** Words from the one `**Upgrade:**` paragraph that tells users to make this edit. */
  readonly step: string;
  /** A path in the release. A program that a page shows is edited in that page. */
  readonly file: string;
  /** Must occur exactly once. */
  readonly from: string;
  readonly to: string;
}

const unwrapped = (text: string) => text.replace(/\s+/g, ' ').trim();
const namesIn = (code: string) => code.match(/[A-Za-z_]\w{2,}/g) ?? [];

/**
 * Edits a released program, if users were told to: the edit must quote one of the upgrade steps, and touch a name that the
 * step shows as code.
 */
export function applyEdit(text: string, { step, file, from, to }: Edit, steps: readonly string[]): string {
  const refuse = (why) => new Error(`cannot edit the released ${file}: ${why}`);
  const quoted = steps.map(unwrapped).filter((text) => unwrapped(step) && text.includes(unwrapped(step)));
  if (quoted.length === 0) throw refuse(`no upgrade step in CHANGELOG.md or .changeset/ says "${step}"`);
  if (quoted.length > 1) throw refuse(`${quoted.length} upgrade steps say "${step}": quote more of the one you mean`);

  const shown = (quoted[0].match(/`+[^`]+`+/g) ?? []).flatMap(namesIn);
  if (!namesIn(`${from} ${to}`).some((name) => shown.includes(name))) {
    throw refuse(`the step that says "${step}" shows none of the names in "${from}" or "${to}"`);
  }

  const parts = text.split(from);
  if (parts.length !== 2) throw refuse(`it has "${from}" ${parts.length - 1} times, not once`);
  return parts.join(to);
}
