import { specifierOf } from '../installation.js';

const json = (value: object) => `${JSON.stringify(value, undefined, 2)}\n`;

/** The files of a new project. `name` is a DNS label, and so is safe in each of them. */
export function projectFiles(name: string, keelson: Record<string, string>): Map<string, string> {
  const scripts = {
    dev: 'keelson dev',
    test: 'tsc && vitest run',
    manifests: 'keelson manifests',
    build: 'node build.js',
  };
  const compilerOptions = {
    target: 'ES2023',
    lib: ['ESNext'],
    module: 'NodeNext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  return new Map([
    [
      'package.json',
      json({
        name,
        private: true,
        type: 'module',
        engines: { node: '^20.19.0 || >=22.12.0' },
        scripts,
        dependencies: { ...keelson, zod: '^4.6.0' },
        devDependencies: { '@types/node': '^20.19.0', esbuild: '>=0.25.0 <1', typescript: '~6.0.0', vitest: '^4.1.0' },
        // Its binary comes as a package, so its install script is not needed. npm warns of one that is not listed.
        allowScripts: { esbuild: false },
      }),
    ],
    ['tsconfig.json', json({ compilerOptions, include: ['src', 'test'] })],
    ['vitest.config.ts', VITEST_CONFIG],
    ['build.js', BUILD],
    ['.gitignore', 'node_modules/\ndist/\n'],
    ['.dockerignore', 'node_modules/\ndist/\n.git/\n'],
    ['Dockerfile', DOCKERFILE],
    ['README.md', readme(name)],
    ['sample.yaml', SAMPLE],
    ['src/operator.ts', operator(name)],
    ['src/main.ts', main(name)],
    ['test/operator.test.ts', TEST],
  ]);
}

const operator = (
  name: string,
) => `import { ConfigMap, createManager, defineResource, type ManagerOptions } from '${specifierOf('manager')}';
import { z } from 'zod';

export const Greeting = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Greeting',
  plural: 'greetings',
  spec: z.object({ who: z.string() }),
  status: z.object({ message: z.string() }),
});

export const crds = [Greeting];

/** How it runs in a cluster. */
export const deployment = { settings: { leaderElection: true, probes: { port: 8081 }, metrics: { port: 8080 } } };

export function createOperator(settings: Omit<ManagerOptions, 'name'>) {
  const manager = createManager({ name: '${name}', ...settings });
  manager.controller(Greeting, {
    standardStatus: true,
    owns: [ConfigMap],
    async reconcile({ spec }, { apply, status }) {
      const message = \`Hello, \${spec.who}\`;
      await apply(ConfigMap, { data: { message } });
      status.set({ message });
    },
  });
  return manager;
}
`;

const main = (name: string) => `import { parseArgs } from 'node:util';
import { createLogger } from '${specifierOf('manager')}';
import { z } from 'zod';
import { createOperator, deployment } from './operator.js';

const { values } = parseArgs({ options: { 'log-level': { type: 'string', default: 'info' } } });
const level = z.enum(['debug', 'info', 'warn', 'error']).parse(values['log-level']);

await createOperator({ ...deployment.settings, logger: createLogger({ name: '${name}', level }) }).run();
`;

const TEST = `import { explore, startOperator } from '${specifierOf('harness')}';
import { ConfigMap } from '${specifierOf('manager')}';
import { expect, it } from 'vitest';
import * as operator from '../src/operator.js';

const { Greeting } = operator;

it('writes the greeting to a ConfigMap', async () => {
  await using cluster = await startOperator(operator);
  const { client, namespace, settled } = cluster;
  const metadata = { namespace, name: 'hello' };

  await client.create(Greeting, { metadata, spec: { who: 'world' } });
  await settled();

  expect((await client.get(ConfigMap, metadata)).data).toEqual({ message: 'Hello, world' });
  expect((await client.get(Greeting, metadata)).status?.conditions?.[0]).toMatchObject({ type: 'Ready', status: 'True' });
});

it('ends alike after any crash, lost reply or stale cache', async () => {
  const { findings } = await explore({
    operator,
    scenario: ({ client, namespace }) =>
      client.create(Greeting, { metadata: { namespace, name: 'hello' }, spec: { who: 'world' } }),
  });
  expect(findings).toEqual([]);
});
`;

const VITEST_CONFIG = `import { defineConfig } from 'vitest/config';

// The first test installs and starts a control plane.
export default defineConfig({ test: { testTimeout: 240_000 } });
`;

const BUILD = `import { build } from 'esbuild';

await build({
  entryPoints: ['src/main.ts'],
  outfile: 'dist/main.mjs',
  bundle: true,
  platform: 'node',
  format: 'esm',
  // It would add 14 MB, and only client.kubeConfig() and an oidc kubeconfig load it.
  external: ['@kubernetes/client-node'],
  // Some dependencies are CommonJS, and call require().
  banner: { js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);" },
});
`;

const DOCKERFILE = `FROM node:24-slim AS build
WORKDIR /app
COPY package*.json ./
COPY vendor vendor
RUN npm ci
COPY . .
RUN npm run build

FROM node:24-slim
WORKDIR /app
COPY --from=build /app/dist ./
USER 65532:65532
# A small young generation saves memory: most of what an operator allocates is either brief or cached for good.
ENTRYPOINT ["node", "--max-semi-space-size=2", "main.mjs"]
`;

const SAMPLE = `apiVersion: example.com/v1
kind: Greeting
metadata:
  name: hello
spec:
  who: world
`;

const readme = (name: string) => `# ${name}

A Kubernetes operator on Keelson. It turns each \`Greeting\` into a ConfigMap. Start in \`src/operator.ts\`.

\`\`\`sh
npm install
npm test      # on a real API server, which it installs
npm run dev   # runs it on a local control plane, and restarts it on each save
\`\`\`

\`npm run dev\` prints how to point kubectl at that control plane. Then:

\`\`\`sh
kubectl apply -f sample.yaml
kubectl wait --for=condition=Ready greeting/hello
\`\`\`

## Deploy

\`\`\`sh
docker build -t example.com/${name}:1.0.0 . && docker push example.com/${name}:1.0.0
npm run manifests -- --image example.com/${name}:1.0.0
kubectl apply --server-side --force-conflicts -k config
\`\`\`

For a Helm chart, add \`--helm chart\`. The operator takes \`--log-level\`: give it in \`deployment.args\`.

\`vendor/\` holds Keelson itself, which is not on npm. Commit it.
`;
