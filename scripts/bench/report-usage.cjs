// Preloaded into a process that is measured: on a signal, it says what it has used since it started.
process.on('SIGUSR2', () => {
  process.stderr.write(`${JSON.stringify({ message: 'Usage.', ...process.resourceUsage() })}\n`);
});
