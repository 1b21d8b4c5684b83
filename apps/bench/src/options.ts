import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { describeRows } from './rows.js';
import { scaledSizes } from './sizes.js';

export interface Options {
  readonly only?: string[];
  readonly runs: number;
  readonly scale: number;
  readonly go: boolean;
  readonly nodeFlags?: string[];
  readonly profile?: string;
  readonly json?: string;
  readonly markdown?: boolean;
  readonly chart?: string;
  readonly writeDocs?: boolean;
}

const IDS = describeRows(scaledSizes(1)).map(({ id }) => id);

export function parseOptions(): Options {
  // npm runs a script in the root, and the user means the folder that they are in.
  const path = (given: string) => resolve(process.env.INIT_CWD ?? '', given);
  return new Command('npm run bench --')
    .description('Compares Keelson with controller-runtime and client-node. docs/performance.md gives the method.')
    .option('--only <ids>', 'measure these rows alone, separated by commas', parseIds)
    .option(
      '--runs <n>',
      'runs of each contender',
      numberThat('a whole number from 1 to 100', (n) => Number.isInteger(n) && n >= 1 && n <= 100),
      3,
    )
    .option(
      '--scale <share>',
      'shrink every size',
      numberThat('above 0, and at most 1', (n) => n > 0 && n <= 1),
      1,
    )
    .addOption(
      new Option('--smoke', 'one tiny run without Go, whose figures mean nothing').implies({
        runs: 1,
        scale: 0.002,
        go: false,
      }),
    )
    .option('--no-go', 'leave controller-runtime out, and build no etcd')
    .option('--node-flags <flags>', 'flags for the Node contenders', (flags) => flags.split(' ').filter(Boolean))
    .option('--profile <dir>', 'write a CPU profile of each Keelson process', path)
    .option('--json <file>', 'write the medians', path)
    .option('--markdown', 'print the tables as the docs have them')
    .option('--chart <file>', 'draw the chart, as SVG', path)
    .addOption(
      new Option('--write-docs', 'rewrite the figures in docs/performance.md, and docs/images/benchmark.svg').conflicts(
        ['only', 'scale', 'smoke', 'go', 'profile', 'nodeFlags'],
      ),
    )
    .addHelpText('after', `\nRows: ${IDS.join(', ')}`)
    .parse()
    .opts<Options>();
}

function parseIds(given: string): string[] {
  const ids = given.split(',').map((id) => id.trim());
  const unknown = ids.find((id) => !IDS.includes(id));
  if (unknown !== undefined) throw new InvalidArgumentError(`There is no row "${unknown}". Rows: ${IDS.join(', ')}`);
  return ids;
}

function numberThat(expected: string, accepts: (value: number) => boolean): (given: string) => number {
  return (given) => {
    if (!accepts(Number(given))) throw new InvalidArgumentError(`It must be ${expected}.`);
    return Number(given);
  };
}
