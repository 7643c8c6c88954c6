#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { errorFields } from '../../shared/base/failure.ts';
import { CLOUDS } from '../../shared/base/identity.ts';
import {
  parseListenAddress,
  parseNamespace,
  parseUrl,
  type AnnounceFlags,
  type ClusterFlags,
  type ForwardFlags,
  type ResyncFlags,
  type RunFlags,
  type ServeFlags,
  type StatusFlags,
} from './flags.ts';
import { COULD_NOT_RUN, printable } from './output.ts';

// Each command is loaded when it runs, so that the forwarder carries no engine and --help neither.
const program = new Command('keyferry')
  .description('Keeps Kubernetes Secrets in step with their sources.')
  .version(manifest.version)
  .addHelpText('after', '\nExit status: 0 all is well, 1 an object is failing, 2 the command could not run.')
  .exitOverride();

function command(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option('--kubeconfig <file>', 'the kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'the kubeconfig context to use')
    .option('-n, --namespace <name>', 'cover this namespace only', parseNamespace);
}

const healthOption = new Option('--health-listen <host:port>', 'serve /healthz at this address').argParser(
  parseListenAddress,
);
const kubesealOption = new Option('--kubeseal-listen <host:port>', "take kubeseal's calls at this address").argParser(
  parseListenAddress,
);
const announceOption = new Option(
  '--announce-listen <host:port>',
  "take a source's announcements at this address",
).argParser(parseListenAddress);
const tokenOption = new Option('--token-file <file>', 'the file with the shared token, in place of $KEYFERRY_TOKEN');

command('run', 'run the forwarder, the function and its tick in one process')
  .addOption(healthOption)
  .addOption(kubesealOption)
  .addOption(announceOption)
  .action(async (flags: ClusterFlags & RunFlags & AnnounceFlags) => (await import('./run.ts')).run(flags));

command('serve', 'run the function and its tick, for a forwarder to call')
  .addOption(
    new Option('--listen <host:port>', 'where to take calls')
      .argParser(parseListenAddress)
      .default(parseListenAddress('127.0.0.1:8080'), '127.0.0.1:8080'),
  )
  .addOption(tokenOption)
  .addOption(announceOption)
  .action(async (flags: ClusterFlags & ServeFlags) => (await import('./serve.ts')).serve(flags));

command('forward', 'watch the cluster, and tell the function where to look')
  .requiredOption('--url <url>', 'the address of the function', parseUrl)
  .addOption(
    new Option('--auth <gate>', "how to sign calls: with the shared token, or for that cloud's gate")
      .choices(['token', ...CLOUDS])
      .default('token'),
  )
  .option(
    '--function-id <id>',
    "with --auth azure, the function's resource id: its key is then fetched, not given as the token",
  )
  .addOption(tokenOption)
  .addOption(healthOption)
  .addOption(kubesealOption)
  .action(async (flags: ClusterFlags & ForwardFlags) => {
    (await import('../forwarder/small-footprint.ts')).preferSmallFootprint();
    await (await import('./forward.ts')).forward(flags);
  });

command('resync', 'run one tick, then exit')
  .option('--all', 'treat every object as due')
  .action(async (flags: ClusterFlags & ResyncFlags) => (await import('./resync.ts')).resync(flags));

command('status', 'show how each object stands')
  .addOption(new Option('-o, --output <format>', 'how to print it').choices(['table', 'json']).default('table'))
  .action(async (flags: ClusterFlags & StatusFlags) => (await import('./status.ts')).status(flags));

command('identity', "print the NodeID that follows from an object's mnemonic")
  .argument('<name>', 'a KMSSecret or KMSPushSecret, as NAME or KIND/NAME')
  .action(async (name: string, flags: ClusterFlags) => (await import('./identity.ts')).identity(name, flags));

// `keyferry status | head` closes the pipe early, which is no fault.
process.stdout.on('error', () => process.exit());

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : COULD_NOT_RUN);
  const { cause, stack = '' } = errorFields(error);
  process.stderr.write(`error: ${printable(cause)}${stack}\n`, () => process.exit(COULD_NOT_RUN));
});
