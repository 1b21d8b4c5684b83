import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { noImportCycles } from './scripts/no-import-cycles.js';

/** A package imports only from floors below its own, in its tests too. */
const floors = {
  testing: 0,
  schemas: 1,
  lifecycle: 1,
  client: 2,
  hooks: 2,
  status: 2,
  cache: 3,
  'leader-election': 3,
  controller: 4,
  webhook: 4,
  manager: 5,
  manifests: 5,
  harness: 6,
  opentelemetry: 6,
  cli: 7,
};

const importRules = Object.entries(floors).map(([name, floor]) => {
  const outOfReach = Object.keys(floors).filter((other) => floors[other] >= floor);
  const banned = [
    {
      regex: `^@keelson/(${outOfReach.join('|')})(/|$)`,
      message: `${name} may import only from floors below ${floor}.`,
    },
    {
      regex: `^(\\.\\./)+(packages/|apps/|(${Object.keys(floors).join('|')})/(src|test|dist)/)`,
      message: 'Import a package by its name.',
    },
    ...(name === 'client' ? [] : [{ regex: '^@kubernetes/client-node', message: 'Only client imports client-node.' }]),
  ];
  return {
    files: [`packages/${name}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns: banned }],
      'no-restricted-syntax': [
        'error',
        ...banned.map(({ regex, message }) => ({
          selector: `ImportExpression[source.value=/${regex.replaceAll('/', '\\u002F')}/]`,
          message,
        })),
      ],
    },
  };
});

export default defineConfig(
  { ignores: ['**/dist/', '**/image/', '**/.turbo/', '**/coverage/'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: {
      globals: Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, false])),
    },
    plugins: { keelson: { rules: { 'no-import-cycles': noImportCycles } } },
    rules: {
      'keelson/no-import-cycles': 'error',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { ignoreRestSiblings: true, argsIgnorePattern: '^_', varsIgnorePattern: '^_' },
      ],
    },
  },
  {
    files: ['{packages,apps}/*/src/**/*.ts'],
    ignores: ['**/*.test.ts'],
    languageOptions: { parserOptions: { project: './tsconfig.json', tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/await-thenable': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/no-unsafe-return': 'error',
    },
  },
  {
    files: ['packages/*/src/**/*.ts'],
    ignores: ['**/*.test.ts'],
    rules: {
      'no-restricted-properties': [
        'error',
        { object: 'process', property: 'exit', message: 'The host program decides when to exit.' },
        { object: 'AbortSignal', property: 'any', message: 'It leaks under a long-lived parent: use linkSignals.' },
      ],
    },
  },
  importRules,
  {
    files: ['{packages,apps}/*/src/**/*.test.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          name: '@keelson/testing',
          message: 'A test that needs a control plane goes in test/, so that test:unit stays quick.',
        },
      ],
    },
  },
);
