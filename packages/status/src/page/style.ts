export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --text: #1c2128; --quiet: #59636e; --line: #dfe3e8;
  --good: #116932; --warn: #855600; --bad: #b91c28; --busy: #0b5cc4; --hook: #7fb1f0; --gap: #c3cad3;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1116; --card: #171b22; --text: #e6eaf0; --quiet: #9aa4b1; --line: #2b323c;
    --good: #56d077; --warn: #e6b450; --bad: #ff8580; --busy: #6cb0ff; --hook: #3a6ea8; --gap: #47505c;
  }
}
* { box-sizing: border-box; }
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; }
h1, h2, h3, p, ul, dl, dd { margin: 0; }
h1 { font-size: 1.5rem; }
h2 { margin-bottom: .4rem; font-size: 1rem; }
h2 .quiet { margin-left: .4rem; font-size: .875rem; font-weight: 400; }
a { color: inherit; }
code { font: .93em ui-monospace, monospace; unicode-bidi: isolate; }
h1, dd, li, .wide, .waterfall th { overflow-wrap: anywhere; }
section, footer { margin-top: 1.25rem; }
footer, dt, .quiet, .deeper { color: var(--quiet); }
footer { font-size: .8rem; }
.row { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .25rem 2rem; }
dl { display: flex; flex-wrap: wrap; gap: .25rem 1.4rem; }
dt, thead th, h3 { font-size: .72rem; font-weight: 600; letter-spacing: .04em; text-transform: uppercase; }

.good { --tone: var(--good); } .warn { --tone: var(--warn); } .bad { --tone: var(--bad); }
.busy { --tone: var(--busy); } .idle { --tone: var(--quiet); }
.pill { padding: .1rem .55rem; border-radius: 1rem; background: color-mix(in srgb, var(--tone) 13%, var(--card)); color: var(--tone); font-size: .8rem; font-weight: 600; white-space: nowrap; }
.tag { padding: 0 .3rem; border: 1px solid var(--line); border-radius: 4px; color: var(--quiet); font-size: .72rem; }
.cause, .deeper { display: block; }
.note { margin-top: .6rem; overflow-wrap: anywhere; }
form { display: flex; flex-wrap: wrap; gap: .4rem; }
select, input, button { max-width: 100%; padding: .25rem .6rem; font: inherit; }
.list .cause { width: max-content; max-width: min(22rem, 80vw); overflow-wrap: anywhere; }

.verdict { padding: .9rem 1.1rem; border: 1px solid var(--line); border-left: 6px solid var(--tone); border-radius: 8px; background: color-mix(in srgb, var(--tone) 5%, var(--card)); }
.verdict h2 { margin: 0; color: var(--tone); font-size: 1.35rem; }
.verdict h3 { margin-top: .7rem; color: var(--quiet); }
.verdict ul { padding-left: 1.1rem; }
.verdict li { margin-top: .15rem; }
.verdict code { margin-right: .3rem; font-weight: 700; }

.card { overflow-x: auto; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .4rem .75rem; text-align: left; vertical-align: baseline; }
thead th { color: var(--quiet); }
thead + tbody td { border-top: 1px solid var(--line); }
td code { display: inline-block; width: max-content; max-width: 24rem; overflow-wrap: anywhere; }
td:first-child { white-space: nowrap; }
td:first-child code { white-space: normal; }
.wide { width: 100%; min-width: 16rem; }
.number { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap; }

.waterfall .card { padding: .4rem 0; }
.waterfall table { table-layout: fixed; }
.waterfall th, .waterfall td { padding-block: .12rem; vertical-align: middle; }
.waterfall th { width: 30%; font-weight: 400; }
.waterfall .number { width: 6.5rem; }
.waterfall svg { display: block; width: 100%; height: 12px; }
.checkpoint { fill: var(--busy); } .hook { fill: var(--hook); } .failed { fill: var(--bad); }
.gap { color: var(--quiet); fill: var(--gap); }
.waterfall .checkpoint th { font-weight: 600; }
.waterfall .hook th, .waterfall .failed th { padding-left: 1.9rem; }
.gap th { font-style: italic; }

@media (max-width: 48rem) {
  body { padding: .75rem; }
  thead, td:empty { display: none; }
  thead + tbody tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: .1rem .6rem; padding: .5rem .75rem; }
  thead + tbody tr + tr { border-top: 1px solid var(--line); }
  thead + tbody td { padding: 0; border: 0; }
  td code { width: auto; }
  .queue::before { content: 'queue '; color: var(--quiet); }
  .waterfall th { width: 52%; }
  .waterfall .number { width: 5rem; }
}
`;
