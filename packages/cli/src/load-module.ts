import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { OperatorModule } from '@keelson/harness';
import { register as registerRequire } from 'tsx/cjs/api';
import { register } from 'tsx/esm/api';

/** Lets this process import TypeScript. It strips the types, and does not check them. */
export function enableTypeScript(): void {
  register();
  registerRequire();
}

export function checkModuleExists(file: string): void {
  if (!existsSync(file)) throw new Error(`there is no ${file}: name the operator module with --operator`);
}

export async function loadModule(file: string): Promise<OperatorModule> {
  checkModuleExists(file);
  try {
    const module = (await import(pathToFileURL(resolve(file)).href)) as OperatorModule & { default?: OperatorModule };
    // That is where a CommonJS project's exports are.
    return 'createOperator' in module ? module : (module as { default: OperatorModule }).default;
  } catch (cause) {
    throw new Error(`cannot load ${file}: ${cause instanceof Error ? cause.message : String(cause)}`, { cause });
  }
}
