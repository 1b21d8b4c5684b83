import { execFileSync } from 'node:child_process';

/** The command lines that mention `text`, such as a scratch folder. */
export function processesMentioning(text: string): string[] {
  const all = execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8', maxBuffer: 1 << 26 });
  return all.split('\n').filter((line) => line.includes(text));
}
