import { execFile } from 'node:child_process';

/** Runs the real kubeseal. */
export function kubeseal(words: string[], input: object | string = '', kubeconfig = '/dev/null') {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(
      'kubeseal',
      words,
      { env: { ...process.env, KUBECONFIG: kubeconfig } },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin!.on('error', () => {}).end(typeof input === 'string' ? input : JSON.stringify(input));
  });
}

export function plainSecret(namespace: string, name: string, data: Record<string, string>, fields: object = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    ...fields,
    metadata: { namespace, name, ...(fields as any).metadata },
    data,
  };
}
