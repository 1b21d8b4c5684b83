import { planOf } from '@keelson/harness/internal';
import { generateHelmChart } from '@keelson/manifests';
import { GeneratedFolder } from './generated-folder.js';
import { enableTypeScript, loadModule } from './load-module.js';

export interface ManifestFlags {
  readonly operator: string;
  readonly output: string;
  readonly helm?: string;
  readonly image?: string;
  readonly namespace?: string;
  readonly createNamespace?: boolean;
  readonly alerts?: boolean;
  readonly check?: boolean;
}

export async function manifests({ operator, output, helm, check, ...overrides }: ManifestFlags): Promise<void> {
  enableTypeScript();
  const module = await loadModule(operator);
  if (
    overrides.namespace &&
    overrides.createNamespace === undefined &&
    module.deployment?.createNamespace === undefined
  ) {
    throw new Error(
      "--namespace needs --create-namespace if it is this operator's alone, or else --no-create-namespace",
    );
  }
  const plan = planOf(module, {}, overrides);
  const path = helm ?? output;
  const folder = await GeneratedFolder.compare(
    path,
    helm ? generateHelmChart(plan.declarations, plan.options) : plan.manifests.files(),
  );
  if (!check) await folder.write();
  else if (folder.changes.length > 0)
    throw new Error(`${path} is stale: run this without --check\n  ${folder.changes.join('\n  ')}`);
  console.log(check || folder.changes.length === 0 ? `${path} is up to date` : folder.changes.join('\n'));
}
