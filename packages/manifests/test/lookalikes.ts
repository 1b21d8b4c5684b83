const cases = (word: string) => [word, word.toUpperCase(), word[0]!.toUpperCase() + word.slice(1)];

const numbers = [
  ...'0 1 010 08 0x1f 0X1F 0x_1 0_x1 0o17 0O17 0b101 0B101 0b-1 1_000 _1 1_ 1__0 99999999999999999999'.split(' '),
  ...'1. .5 ._5 .5_ 1.0 1e3 1E3 1e+3 1_e3 1e_3 .5e3 1.e3 0x1p2 1:30 1:30.5 190:20:30 .inf .Inf .INF .nan .NaN'.split(
    ' ',
  ),
].flatMap((number) => [number, `+${number}`, `-${number}`]);

/** Strings that some YAML reader takes for something else, or for other text. */
export const lookalikes = [
  ...new Set([
    ...numbers,
    ...['y', 'n', 'yes', 'no', 'on', 'off', 'true', 'false', 'null', 'nan', 'infinity'].flatMap(cases),
    ...['2001-01-01', '2001-1-1', '2001-01-01T10:00:00Z', '2001-1-1t1:2:3.4+01:00', '2001-01-01 10:00:00'],
    ...'~ = - --- ... ? : ! !!int & &a * *a | > % @ ` # , [ ] {} \' " \\'.split(' '),
    ...['', ' ', 'a ', ' a', '- a', 'a: b', 'a #b', 'a:', '\t', 'a\tb', '\u00a0', '\ufeffa', 'a \u2028 b', 'é😀'],
    ...['\n', ' \n', '\t\n', '\ta\nb', '\n\ta', 'a\n', 'a\n\n', 'a \n b', 'a\r\nb', 'a\n---\nb', 'a\n...\n', '\x1b'],
  ]),
];
