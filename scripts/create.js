// `keelson init` from a clone. npm runs scripts at the root, and keeps the folder in which the user stood in INIT_CWD.
process.chdir(process.env.INIT_CWD ?? '.');
process.argv.splice(2, 0, 'init');
await import('../packages/cli/dist/main.js');
