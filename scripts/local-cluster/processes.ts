import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

/** Runs a shell command once this process has ended, however it ends. Returns a function that calls it off. */
export function afterExit(command: string, argument: string): () => void {
  // `read` returns when the pipe closes, which the kernel sees to even after SIGKILL.
  const guard = spawn('sh', ['-c', `read _; ${command}`, argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.unref();
  (guard.stdin as Socket).unref();
  return () => guard.kill('SIGKILL');
}

/** A child process that never outlives us. */
export class Child {
  readonly stdout: string[] = [];
  readonly stderr: string[] = [];
  readonly exited: Promise<number | null>;
  readonly #process: ChildProcess;

  constructor(program: string, programArguments: string[], env: NodeJS.ProcessEnv = {}, cwd?: string) {
    // Its own process group keeps Ctrl-C for us, so that we can stop things in order.
    const child = spawn(program, programArguments, {
      env: { ...process.env, ...env },
      cwd,
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    this.#process = child;
    createInterface({ input: child.stdout }).on('line', (line) => this.stdout.push(line));
    createInterface({ input: child.stderr }).on('line', (line) => this.stderr.push(line));
    child.on('error', (error) => this.stderr.push(error.message));
    if (child.pid !== undefined) child.on('exit', afterExit('kill -9 "$0"', String(child.pid)));
    this.exited = new Promise((resolve) => child.on('close', resolve));
  }

  get pid(): number {
    return this.#process.pid ?? Number.NaN;
  }

  /** Waits as `until` does, but fails at once, with the last output, if the process ends. */
  until<T>(what: string, probe: () => T | Promise<T>): Promise<NonNullable<T>> {
    return until(what, () => {
      if (this.#process.exitCode === null && this.#process.signalCode === null) return probe();
      throw this.#ended(what);
    });
  }

  unlessEnded<T>(what: string, work: Promise<T>): Promise<T> {
    return Promise.race([work, this.exited.then(() => Promise.reject(this.#ended(what)))]);
  }

  #ended(what: string): Error {
    return new Error(
      `${this.#process.spawnfile} ended while waiting for ${what}:\n${this.stderr.slice(-15).join('\n')}`,
    );
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.#process.kill(signal);
    return this.exited;
  }
}

/** Polls until `probe` gives something truthy. */
export async function until<T>(what: string, probe: () => T | Promise<T>, timeoutMs = 90_000): Promise<NonNullable<T>> {
  for (const deadlineMs = performance.now() + timeoutMs; performance.now() < deadlineMs; await sleep(25)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`Waited ${timeoutMs / 1000} s for ${what}.`);
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
