/** Runs a program that cleans up after itself on Ctrl-C, and turns its failure into one message. */
export async function runInterruptibly(program: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const interrupted = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort());
  try {
    await program(interrupted.signal);
  } catch (error) {
    console.error(interrupted.signal.aborted ? 'Interrupted.' : `error: ${(error as Error).message}`);
    process.exitCode = interrupted.signal.aborted ? 130 : 1;
  }
}
