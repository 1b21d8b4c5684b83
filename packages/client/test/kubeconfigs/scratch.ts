import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';

/** A temporary folder of kubeconfigs, credential files and plugins. */
export function createScratch(onFinished: (cleanUp: () => void) => void) {
  const directory = mkdtempSync(join(tmpdir(), 'keelson-kubeconfig-'));
  onFinished(() => rmSync(directory, { recursive: true, force: true }));
  const path = (name: string) => join(directory, name);

  /** Replaces the file in one step, as the kubelet does. */
  function write(name: string, contents: string | Buffer | object) {
    const bytes = typeof contents === 'string' || Buffer.isBuffer(contents) ? contents : stringify(contents);
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(`${name}.new`), bytes, { mode: 0o700 });
    renameSync(path(`${name}.new`), path(name));
    return path(name);
  }

  /** A shell script that counts its runs. By default it prints what `answer` last stored. */
  function plugin(script = `cat "${path('answer.json')}"`) {
    const command = write('bin/plugin', `#!/bin/sh\necho >> "${path('runs')}"\n${script}\n`);
    const apiVersion = 'client.authentication.k8s.io/v1';
    return {
      exec: { apiVersion, command, interactiveMode: 'Never' },
      answer: (status: object) => write('answer.json', JSON.stringify({ apiVersion, kind: 'ExecCredential', status })),
      runs: () => read('runs').length,
    };
  }

  /** A plugin that waits on a child of its own. */
  function hungPlugin() {
    const { exec } = plugin(`echo $$ > "${path('pid')}"\nexec sleep 120`);
    return { exec, isRunning: () => read('pid').endsWith('\n') && isRunning(Number(read('pid'))) };
  }

  const read = (name: string) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : '');
  return { directory, path, read, write, plugin, hungPlugin };
}

export function kubeconfigOf(cluster: object, user: object, context: object = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'main',
    clusters: [{ name: 'main', cluster }],
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main', ...context } }],
    users: [{ name: 'main', user }],
  };
}

function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    // A container's first process may never reap orphans.
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}
